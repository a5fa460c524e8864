from swathe.stages.catalogue import PREDICTION_TABLES, SENSITIVITY_TABLES, VERDICT_TABLES
from swathe.workflow import RULES, Project


configfile: "config/config.yaml"


project = Project(config)
ENVIRONMENT = f"{workflow.basedir}/envs/swathe.yaml"

shell.prefix(project.shell_prefix)


wildcard_constraints:
    study=project.study_pattern,
    design=r"[\w.-]+",
    stage=r"[\w.-]+",
    digest="[0-9a-f]{16}",


rule all:
    input:
        project.targets,


include: RULES / "campaign.smk"
include: RULES / "prediction.smk"
include: RULES / "sensitivity.smk"
include: RULES / "verification.smk"
include: RULES / "report.smk"
