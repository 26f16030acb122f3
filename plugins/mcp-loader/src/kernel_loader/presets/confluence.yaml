summary: A Confluence space's pages with their comments, on Cloud or on Server and Data Center.
server: sooperset/mcp-atlassian, started with uvx. Give `url` for one that is already running.
needs: [CONFLUENCE_USERNAME and CONFLUENCE_API_TOKEN on Cloud, CONFLUENCE_PERSONAL_TOKEN on Server]
limits:
  - The server gives at most 25 comments of a page. One that has as many is marked `incomplete`.
  - When it cannot read a page's comments, the server gives none and does not say so.
  - A comment does not change its page's time, so it comes with the page's next edit or with `--full`.
  - Blog posts, labels and the content of attachments are not mirrored.
  - The server's search has no pages, so it is walked by time. Over 500 pages changed within 26 hours stop the walk with a warning; with `since.zone`, over 500 within six minutes.
parameters:
  site:
    example: https://acme.atlassian.net/wiki
    pattern: '(?P<address>https?://[\w.:-]+(?:/[\w.~-]+)*)/?'
  space:
    example: ENG
    pattern: '~?[\w:.@-]+'
config:
  command: [uvx, mcp-atlassian@0.23.1]
  # The server writes times in its own zone, by a name that may be ambiguous.
  env: {CONFLUENCE_URL: "{address}", READ_ONLY_MODE: "true", TZ: UTC, FASTMCP_CHECK_FOR_UPDATES: "off"}
  timeout: 120
  callsPerMinute: 600
  tool: confluence_search
  paging: time
  limit: 50
  arguments: {since: query, cursor: null}
  since:
    query: 'type = page AND space = "{space}" [[AND lastmodified >= "{since}"]] [[AND id NOT IN ({seen})]] ORDER BY lastmodified ASC'
    format: "%Y-%m-%d %H:%M"
    overlap: 300
  details:
    page:
      tool: confluence_get_page
      arguments: {id: page_id}
      response: {items: metadata, error: error}
    comments:
      tool: confluence_get_comments
      arguments: {id: page_id}
  item:
    body: page.content.value
    updatedAt: updated
    format: text
    # `content` is the search's excerpt, and a knowledge base would take `type` for its own.
    fields: {space: space.key, attachments: page.attachments.*.title, content: null, type: null}
    sections:
      Comments: {path: comments, heading: [author, created], cap: 25}
variants:
  cloud:
    when: {site: '(?i)^https?://[^/]*\.(?:atlassian\.(?:net|com)|jira(?:-dev)?\.com|atlassian-us-gov(?:-mod)?\.net)(?:[:/]|$)'}
    config:
      env: {CONFLUENCE_USERNAME: "${CONFLUENCE_USERNAME}", CONFLUENCE_API_TOKEN: "${CONFLUENCE_API_TOKEN}"}
  server:
    config:
      env: {CONFLUENCE_PERSONAL_TOKEN: "${CONFLUENCE_PERSONAL_TOKEN}"}
