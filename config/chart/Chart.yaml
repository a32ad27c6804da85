apiVersion: v2
name: toolbelt
description: Runs MCP servers and gives agent pods their tools on localhost
type: application
version: 0.0.0-dev
appVersion: 0.0.0-dev
kubeVersion: ">=1.30.0-0"
