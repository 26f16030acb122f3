name: "{{name}}"
description: What this project knows.
kb_type: generic

# Agents read these in kb_orient.
guidelines:
  contributing: Search before you write. Keep one subject to an entry, and link to others as [[id]].

# Any type of entry is accepted until you list some here.
# types:
#   decision:
#     description: A choice that was made, and why.
#     subdirectory: decisions
#     required: [title, date]
#     fields:
#       status: {type: select, options: [proposed, accepted, replaced], default: proposed}
#
# validation:
#   enforce: true  # refuse a write that lacks a required field, instead of warning
