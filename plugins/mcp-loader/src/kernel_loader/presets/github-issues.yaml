summary: A GitHub repository's issues, open and closed, with their comments.
server: github/github-mcp-server, as GitHub hosts it. Give `command` to run it yourself.
needs: [GITHUB_PERSONAL_ACCESS_TOKEN]
limits:
  - The server strips most HTML tags and invisible characters from titles, bodies and comments.
  - Milestones, sub-issues, reactions and the timeline are not mirrored.
  - GitHub allows a token 5,000 calls an hour, and each issue that has comments costs one. Past that the sync stops, and the next carries on.
parameters:
  repository:
    example: acme/shop
    pattern: '(?:https://github\.com/)?(?P<owner>[\w-]+)/(?P<repo>[\w.-]+?)(?:\.git)?/?'
config:
  url: https://api.githubcopilot.com/mcp/x/issues/readonly
  headers: {Authorization: "Bearer ${GITHUB_PERSONAL_ACCESS_TOKEN}"}
  env: {GITHUB_PERSONAL_ACCESS_TOKEN: "${GITHUB_PERSONAL_ACCESS_TOKEN}"}
  callsPerMinute: 600
  tool: list_issues
  arguments: {since: since, cursor: after, limit: perPage}
  # An issue keeps its place in this order when it changes.
  extraArguments: {owner: "{owner}", repo: "{repo}", orderBy: CREATED_AT, direction: ASC}
  since: {format: iso, overlap: 300}
  response: {items: issues, cursor: pageInfo.endCursor, hasMore: pageInfo.hasNextPage, total: totalCount}
  details:
    discussion:
      tool: issue_read
      onlyIf: comments
      paging: page
      firstPage: 1
      fullPages: true
      arguments: {id: issue_number, cursor: page, limit: perPage}
      extraArguments: {method: get_comments, owner: "{owner}", repo: "{repo}"}
  item:
    id: number
    updatedAt: updated_at
    format: entities
    fields: {author: user.login, labels: labels, assignees: assignees, field_values: field_values}
    sections:
      Comments: {path: discussion, heading: [user.login, created_at], count: comments}
