rule write_report:
    """One page with the answers, the figures and the provenance."""
    input:
        unpack(project.inputs("report")),
    output:
        report(project.path("report.html"), category="{study}"),
    log:
        project.path("logs/report.log"),
    conda:
        ENVIRONMENT
    resources:
        **project.analysis_resources(),
    params:
        results=lambda wildcards: project.results,
    shell:
        "swathe stage report {input.study:q} {input.stamp:q} --results {params.results:q} 2>&1 | tee {log:q}"
