from swathe.cli.main import main

main()
