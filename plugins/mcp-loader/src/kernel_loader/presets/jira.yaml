summary: A Jira project's issues with their comments, on Cloud or on Server and Data Center.
server: sooperset/mcp-atlassian, started with uvx. Give `url` for one that is already running.
needs: [JIRA_USERNAME and JIRA_API_TOKEN on Cloud, JIRA_PERSONAL_TOKEN on Server]
limits:
  - The server gives at most 100 comments of an issue. One that has as many is marked `incomplete`.
  - Custom fields, attachments, links, work logs and history are not mirrored.
  - JQL reads a time in the zone of your Jira profile. Unless `since.zone` names it, each sync lists up to 26 hours more than it needs.
parameters:
  site:
    example: https://acme.atlassian.net
    pattern: '(?P<address>https?://[\w.:-]+(?:/[\w.~-]+)*)/?'
  project:
    example: PAY
    pattern: '[A-Za-z]\w*'
config:
  command: [uvx, mcp-atlassian@0.23.1]
  # The server writes times in its own zone, by a name that may be ambiguous.
  env: {JIRA_URL: "{address}", READ_ONLY_MODE: "true", TZ: UTC, FASTMCP_CHECK_FOR_UPDATES: "off"}
  timeout: 120
  callsPerMinute: 600
  tool: jira_search
  limit: 50
  arguments: {since: jql}
  extraArguments:
    # The comments are asked for here to count them: when it cannot read them, jira_get_issue gives none.
    fields: summary,status,issuetype,priority,resolution,assignee,reporter,labels,components,fixVersions,parent,duedate,created,updated,comment
  since:
    query: 'project = "{project}" [[AND updated >= "{since}"]] ORDER BY created ASC, key ASC'
    format: "%Y-%m-%d %H:%M"
    overlap: 300
  response: {items: issues}
  details:
    # Only this tool turns Jira's markup into markdown.
    issue:
      tool: jira_get_issue
      arguments: {id: issue_key}
      extraArguments: {fields: "description,environment,comment", comment_limit: 100, update_history: false}
  item:
    id: key
    title: summary
    body: issue.description
    updatedAt: updated
    format: text
    fields:
      status: status.name
      issue_type: issue_type.name
      priority: priority.name
      resolution: resolution.name
      assignee: assignee.display_name
      reporter: reporter.display_name
      labels: labels
      components: components
      fix_versions: fix_versions
      parent: parent.key
    sections:
      Environment: issue.environment
      Comments: {path: issue.comments, heading: [author.display_name, created], count: comments, cap: 100}
variants:
  cloud:
    when: {site: '(?i)^https?://[^/]*\.(?:atlassian\.(?:net|com)|jira(?:-dev)?\.com|atlassian-us-gov(?:-mod)?\.net)(?:[:/]|$)'}
    config:
      env: {JIRA_USERNAME: "${JIRA_USERNAME}", JIRA_API_TOKEN: "${JIRA_API_TOKEN}"}
      arguments: {cursor: page_token}
      response: {cursor: next_page_token}
  server:
    config:
      env: {JIRA_PERSONAL_TOKEN: "${JIRA_PERSONAL_TOKEN}"}
      paging: offset
      arguments: {cursor: start_at}
      response: {total: total}
