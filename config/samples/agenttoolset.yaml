apiVersion: mcp.toolbelt.dev/v1alpha1
kind: AgentToolset
metadata:
  name: demo
spec:
  servers:
  - name: text
  - name: notes
    exclude: ["delete_*"]
  rules:
  - tools: ["notes:add_note"]
    allow: {expression: "size(args.text) <= 200", message: a note has at most 200 characters}
  chains:
  - name: note_word_count
    description: Counts the words of a text and keeps the count as a note.
    inputSchema:
      type: object
      properties:
        text: {type: string}
      required: [text]
    steps:
    - id: count
      tool: "text:count_words"
      arguments: {text: "${input.text}"}
    - id: save
      tool: "notes:add_note"
      arguments: {text: "${steps.count.data.words} words"}
