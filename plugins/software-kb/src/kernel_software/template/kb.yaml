name: "{{name}}"
description: The decisions, components, standards and backlog of this project.
kb_type: software

# Agents read these in kb_orient.
guidelines:
  work: Take work with sw_pull_next and sw_claim, read sw_context_for_item, record it with sw_log, then sw_submit.
  decisions: Record a choice that binds later work with sw_new_adr. Supersede an ADR instead of rewriting it.
  paths: Give entries the `paths` that they are about, so that project_brief shows them with those files.

# The software-kb pack knows these types' folders and fields. What you write under one wins.
types:
  adr: {}
  backlog_item: {}
  component: {}
  design_doc: {}
  development_convention: {}
  milestone: {}
  note: {}
  programmatic_validation: {}
  runbook: {}
  standard: {}
  work_log: {}
