channels:
  - conda-forge
dependencies:
  - python >=3.11,<3.14
  - pip
  - pip:
      # Snakemake builds this from a copy in .snakemake/conda/, so this path is the top of the checkout.
      - -e ../..
