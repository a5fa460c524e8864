rule search_forests:
    """Cross-validate one share of the paper's candidate forests for one outcome."""
    input:
        unpack(project.inputs("search-{stage}")),
    output:
        project.path("work/search/{stage}.csv"),
    log:
        project.path("logs/search-{stage}.log"),
    conda:
        ENVIRONMENT
    threads: project.analysis_threads()
    resources:
        **project.analysis_resources(),
    params:
        results=lambda wildcards: project.results,
    shell:
        "swathe stage search {input.study:q} {input.stamp:q} --results {params.results:q}"
        " --cores {threads} 2>&1 | tee {log:q}"


rule fit_predictor:
    """Choose and fit the learners, from the training design alone."""
    input:
        unpack(project.inputs("fit")),
    output:
        project.path("prediction/predictor.zip"),
    log:
        project.path("logs/fit.log"),
    conda:
        ENVIRONMENT
    threads: project.analysis_threads()
    resources:
        **project.analysis_resources(),
    params:
        results=lambda wildcards: project.results,
    shell:
        "swathe stage fit {input.study:q} {input.stamp:q} --results {params.results:q}"
        " --cores {threads} 2>&1 | tee {log:q}"


rule score_predictor:
    """Score and explain the fit on settings that it never saw."""
    input:
        unpack(project.inputs("score")),
    output:
        [project.path(f"prediction/{name}.csv") for name in PREDICTION_TABLES],
    log:
        project.path("logs/score.log"),
    conda:
        ENVIRONMENT
    threads: project.analysis_threads()
    resources:
        **project.analysis_resources(),
    params:
        results=lambda wildcards: project.results,
    shell:
        "swathe stage score {input.study:q} {input.stamp:q} --results {params.results:q}"
        " --cores {threads} 2>&1 | tee {log:q}"
