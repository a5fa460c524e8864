project.prepare(workflow)


onstart:
    project.start()


onsuccess:
    project.finish()


onerror:
    project.finish()


rule discard_stale:
    """Remove what a stage made from other settings or code, and stamp what it is to be made from now."""
    output:
        project.path("work/stamps/{stage}/{digest}"),
    log:
        project.path("logs/discard/{stage}-{digest}.log"),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        stale=project.stale_outputs,
    shell:
        'rm -rfv -- {params.stale:q} "$(dirname -- {output:q})"/* >{log:q} && touch -- {output:q}'


rule generate_design:
    """Choose the settings to run."""
    input:
        unpack(project.inputs("design-{design}")),
    output:
        project.path("designs/{design}.parquet"),
    log:
        project.path("logs/design-{design}.log"),
    conda:
        ENVIRONMENT
    resources:
        **project.analysis_resources(),
    params:
        results=lambda wildcards: project.results,
    shell:
        "swathe stage design {input.study:q} {input.stamp:q} --results {params.results:q} 2>&1 | tee {log:q}"


rule schedule_runs:
    """Deal the runs that the store lacks into chunks."""
    input:
        unpack(project.designs_to_schedule),
    output:
        project.path("work/schedules/{design}/{digest}/schedule.parquet"),
    log:
        project.path("logs/schedule-{design}-{digest}.log"),
    conda:
        ENVIRONMENT
    resources:
        **project.analysis_resources(),
    params:
        results=lambda wildcards: project.results,
    shell:
        "swathe stage schedule {input.study:q} {output:q} --results {params.results:q} 2>&1 | tee {log:q}"


rule simulate_chunk:
    """Make one chunk's runs over MPI. They go to the store, where no rerun deletes them; the output is a marker."""
    input:
        unpack(project.study),
        schedule=ancient(project.path("work/schedules/{design}/{digest}/schedule.parquet")),
    output:
        touch(project.path("work/schedules/{design}/{digest}/{chunk}.done")),
    log:
        project.path("logs/simulate-{design}-{digest}/{chunk}.log"),
    conda:
        ENVIRONMENT
    threads: project.chunk_threads
    resources:
        **project.chunk_resources(),
    params:
        results=lambda wildcards: project.results,
    shell:
        "{resources.mpi} swathe stage simulate {input.study:q} {output:q} --results {params.results:q}"
        " --cores {resources.tasks} </dev/null 2>&1 | tee -i {log:q}"


rule collect_runs:
    """Gather a design's runs from the store, or from a table made elsewhere."""
    input:
        unpack(project.inputs("runs-{design}")),
    output:
        project.path("runs/{design}.parquet"),
    log:
        project.path("logs/collect-{design}.log"),
    wildcard_constraints:
        study=project.studies_keeping_series(False),
    conda:
        ENVIRONMENT
    resources:
        **project.analysis_resources(),
    params:
        results=lambda wildcards: project.results,
    shell:
        "swathe stage collect {input.study:q} {input.stamp:q} --results {params.results:q} 2>&1 | tee {log:q}"


use rule collect_runs as collect_runs_and_series with:
    output:
        project.path("runs/{design}.parquet"),
        project.path("series/{design}.parquet"),
    wildcard_constraints:
        study=project.studies_keeping_series(True),
