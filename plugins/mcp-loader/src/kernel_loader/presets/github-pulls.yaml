summary: A GitHub repository's pull requests, with their comments, reviews and review threads.
server: github/github-mcp-server, as GitHub hosts it. Give `command` to run it yourself.
needs: [GITHUB_PERSONAL_ACCESS_TOKEN]
limits:
  - The server strips most HTML tags and invisible characters from titles, bodies and comments.
  - Diffs, commits, checks and whether a thread is resolved are not mirrored. A merged one has `merged_at`.
  - A review thread comes with its first 100 comments. A longer one is marked `incomplete`.
  - In its lockdown mode the server leaves out comments of outsiders, and does not say so.
  - GitHub allows a token 5,000 calls an hour, and each pull request costs three. Past that the sync stops, and the next carries on.
parameters:
  repository:
    example: acme/shop
    pattern: '(?:https://github\.com/)?(?P<owner>[\w-]+)/(?P<repo>[\w.-]+?)(?:\.git)?/?'
config:
  url: https://api.githubcopilot.com/mcp/x/pull_requests/readonly
  headers: {Authorization: "Bearer ${GITHUB_PERSONAL_ACCESS_TOKEN}"}
  env: {GITHUB_PERSONAL_ACCESS_TOKEN: "${GITHUB_PERSONAL_ACCESS_TOKEN}"}
  callsPerMinute: 600
  tool: list_pull_requests
  paging: page
  firstPage: 1
  arguments: {since: null, cursor: page, limit: perPage}
  extraArguments: {owner: "{owner}", repo: "{repo}", state: all, sort: updated, direction: desc}
  since: {newestFirst: true, overlap: 300}
  details:
    discussion:
      tool: pull_request_read
      paging: page
      firstPage: 1
      fullPages: true
      arguments: {id: pullNumber, cursor: page, limit: perPage}
      extraArguments: {method: get_comments, owner: "{owner}", repo: "{repo}"}
    reviews:
      tool: pull_request_read
      paging: page
      firstPage: 1
      fullPages: true
      arguments: {id: pullNumber, cursor: page, limit: perPage}
      extraArguments: {method: get_reviews, owner: "{owner}", repo: "{repo}"}
    threads:
      tool: pull_request_read
      arguments: {id: pullNumber, cursor: after, limit: perPage}
      extraArguments: {method: get_review_comments, owner: "{owner}", repo: "{repo}"}
      response: {items: review_threads, cursor: pageInfo.endCursor, hasMore: pageInfo.hasNextPage, total: totalCount}
  item:
    id: number
    updatedAt: updated_at
    format: entities
    fields:
      author: user.login
      labels: labels
      assignees: assignees
      reviewers: requested_reviewers
      head: head.ref
      base: base.ref
      # In a list it is false even for a merged one.
      merged: null
    sections:
      Comments: {path: discussion, heading: [user.login, created_at]}
      Reviews: {path: reviews, heading: [user.login, state, submitted_at]}
      Review comments:
        path: threads.*.comments
        heading: [author, path, line, created_at]
        count: threads.*.total_count
