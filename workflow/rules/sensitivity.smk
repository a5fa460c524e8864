rule analyse_sensitivity:
    """Fit a metamodel to each output, and find which parameters matter."""
    input:
        unpack(project.inputs("sensitivity")),
    output:
        [project.path(f"sensitivity/{name}.csv") for name in SENSITIVITY_TABLES],
    log:
        project.path("logs/sensitivity.log"),
    conda:
        ENVIRONMENT
    threads: project.analysis_threads()
    resources:
        **project.analysis_resources(),
    params:
        results=lambda wildcards: project.results,
    shell:
        "swathe stage sensitivity {input.study:q} {input.stamp:q} --results {params.results:q}"
        " --cores {threads} 2>&1 | tee {log:q}"
