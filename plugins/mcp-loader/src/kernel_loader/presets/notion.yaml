summary: The Notion pages that are shared with an integration, with their properties and comments.
server: makenotion/notion-mcp-server, started with npx. Give `url` for one that is already running.
needs: [NOTION_TOKEN]
limits:
  - Pages are found by Notion's search, which may be slow to show one that is new or newly shared. An old page that is newly shared comes with `--full`.
  - Notion cuts a very long page short. Such a page is marked `incomplete`.
  - Only open comments on the page itself are mirrored, and the integration must be allowed to read them.
  - A comment does not change its page's time, so it comes with the page's next edit or with `--full`.
  - A property holds at most 25 people or relations. Links to uploaded files expire.
  - Notion allows three calls a second, and each page costs two.
parameters: {}
config:
  command: [npx, -y, "@notionhq/notion-mcp-server@2.5.2"]
  env: {NOTION_TOKEN: "${NOTION_TOKEN}"}
  timeout: 120
  callsPerMinute: 180
  tool: API-post-search
  arguments: {since: null, cursor: start_cursor, limit: page_size}
  extraArguments:
    filter: {property: object, value: page}
    sort: {timestamp: last_edited_time, direction: descending}
  since: {newestFirst: true, overlap: 900}
  # The server passes Notion's errors on as ordinary replies.
  response: {items: results, cursor: next_cursor, hasMore: has_more, truncated: request_status.incomplete_reason, error: message}
  details:
    text:
      tool: API-retrieve-page-markdown
      arguments: {id: page_id}
      response: {items: markdown, truncated: truncated, error: message}
    comments:
      tool: API-retrieve-a-comment
      arguments: {id: block_id, cursor: start_cursor, limit: page_size}
      response: {items: results, cursor: next_cursor, hasMore: has_more, error: message}
  item:
    title: properties.*.title
    body: text
    updatedAt: last_edited_time
    format: notion
    fields:
      properties: properties
      status: properties.*.status.name
      parent: parent
      created_by: created_by.id
      last_edited_by: last_edited_by.id
      object: null
      icon: null
      cover: null
    sections:
      Comments: {path: comments, heading: [display_name.resolved_name, created_time], body: rich_text}
