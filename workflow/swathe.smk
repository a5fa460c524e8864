from swathe.workflow.project import Project

project = Project(config, workflow)
ENVIRONMENT = f"{workflow.basedir}/envs/swathe.yaml"

shell.prefix(project.shell_prefix)


onstart:
    project.start()


onsuccess:
    project.finish()


onerror:
    project.finish()


rule swathe:
    """All results of all studies."""
    input:
        project.targets,
    localrule: True


include: "rules/stages.smk"
include: "rules/simulation.smk"
