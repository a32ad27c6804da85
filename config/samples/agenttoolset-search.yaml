# Agents list only search_tools, call_tool and list_notes, and search for the rest.
apiVersion: mcp.toolbelt.dev/v1alpha1
kind: AgentToolset
metadata:
  name: demo-search
spec:
  servers:
  - selector: {matchLabels: {sample: "true"}}
  exposure:
    mode: Search
    alwaysList: ["notes:list_notes"]
