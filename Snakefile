import swathe


configfile: "config/config.yaml"


include: swathe.RULES


rule all:
    input:
        rules.swathe.input,
