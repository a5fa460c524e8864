rule search_faults:
    """Run one share of the grid of faults, a part of the graph on each rank."""
    input:
        unpack(project.inputs("faults-{stage}")),
    output:
        project.path("work/faults/{stage}.parquet"),
    log:
        project.path("logs/faults-{stage}.log"),
    conda:
        ENVIRONMENT
    threads: project.part_threads
    resources:
        **project.part_resources(),
    params:
        results=lambda wildcards: project.results,
    shell:
        "{resources.mpi} swathe stage faults {input.study:q} {input.stamp:q} --results {params.results:q}"
        " --cores {resources.tasks} </dev/null 2>&1 | tee {log:q}"


rule choose_hardest:
    """Fill the slots with the faults that move the mean curves least."""
    input:
        unpack(project.inputs("hardest")),
    output:
        project.path("verification/hardest.csv"),
        project.path("verification/curves.csv"),
    log:
        project.path("logs/hardest.log"),
    conda:
        ENVIRONMENT
    resources:
        **project.analysis_resources(),
    params:
        results=lambda wildcards: project.results,
    shell:
        "swathe stage hardest {input.study:q} {input.stamp:q} --results {params.results:q}"
        " --cores {threads} 2>&1 | tee {log:q}"


rule trace_slots:
    """Trace the faulty runs of one share of the slots, and each slot's own correct ones."""
    input:
        unpack(project.inputs("traces-{stage}")),
    output:
        directory(project.path("verification/traces/{stage}")),
    log:
        project.path("logs/traces-{stage}.log"),
    conda:
        ENVIRONMENT
    threads: project.part_threads
    resources:
        **project.part_resources(),
    params:
        results=lambda wildcards: project.results,
    shell:
        "{resources.mpi} swathe stage traces {input.study:q} {input.stamp:q} --results {params.results:q}"
        " --cores {resources.tasks} </dev/null 2>&1 | tee {log:q}"


rule learn_detector:
    """Turn the traces into pictures in one order, and cross-validate trees and forests on them."""
    input:
        unpack(project.inputs("learn-{stage}")),
    output:
        project.path("work/detector/{stage}/folds.csv"),
        project.path("work/detector/{stage}/picture.csv"),
    log:
        project.path("logs/learn-{stage}.log"),
    conda:
        ENVIRONMENT
    threads: project.analysis_threads()
    resources:
        **project.analysis_resources(),
    params:
        results=lambda wildcards: project.results,
    shell:
        "swathe stage learn {input.study:q} {input.stamp:q} --results {params.results:q}"
        " --cores {threads} 2>&1 | tee {log:q}"


rule summarise_detector:
    """Set the orders side by side."""
    input:
        unpack(project.inputs("detector")),
    output:
        project.path("verification/scores.csv"),
        project.path("verification/pictures.csv"),
    log:
        project.path("logs/detector.log"),
    conda:
        ENVIRONMENT
    resources:
        **project.analysis_resources(),
    params:
        results=lambda wildcards: project.results,
    shell:
        "swathe stage detector {input.study:q} {input.stamp:q} --results {params.results:q}"
        " --cores {threads} 2>&1 | tee {log:q}"


rule trace_side:
    """Run one of the two simulators to be compared."""
    input:
        unpack(project.inputs("side-{stage}")),
    output:
        project.path("verification/sides/{stage}.parquet"),
    log:
        project.path("logs/side-{stage}.log"),
    conda:
        ENVIRONMENT
    threads: project.side_threads
    resources:
        **project.analysis_resources(),
    params:
        results=lambda wildcards: project.results,
    shell:
        "swathe stage side {input.study:q} {input.stamp:q} --results {params.results:q} 2>&1 | tee {log:q}"


rule compare_sides:
    """Test whether the two simulators are the same model."""
    input:
        unpack(project.inputs("compare")),
    output:
        [project.path(f"verification/{name}.csv") for name in VERDICT_TABLES],
    log:
        project.path("logs/compare.log"),
    conda:
        ENVIRONMENT
    resources:
        **project.analysis_resources(),
    params:
        results=lambda wildcards: project.results,
    shell:
        "swathe stage compare {input.study:q} {input.stamp:q} --results {params.results:q} 2>&1 | tee {log:q}"
