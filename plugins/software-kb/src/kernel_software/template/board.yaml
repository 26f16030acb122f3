# An item whose status no lane lists is shown in a last lane, Other.
lanes:
  - name: Backlog
    statuses: [proposed, planned]
  - name: Ready
    statuses: [accepted]
  - name: In Progress
    statuses: [in_progress]
    wip_limit: 5
  - name: Review
    statuses: [review]
    wip_limit: 3
  - name: Done
    statuses: [done]

# warn lets a move past a limit through, with a warning. enforce refuses it.
wip_policy: warn

# A gate is checked when an item moves into its status. Its policy is warn or enforce too.
gates:
  in_progress:
    name: Definition of Ready
    policy: warn
    criteria:
      - text: It says what is wrong, and what done looks like
        type: judgment
      - text: It has an effort
        checker: has_field
        params: {field: effort}
        hint: Set effort to XS, S, M, L or XL
      - text: It is small enough, or split up
        checker: not_oversized
      - text: Nothing open blocks it
        checker: no_open_blockers
