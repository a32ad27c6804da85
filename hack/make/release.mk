VERSION ?= 0.0.0-dev
IMG ?= localhost/toolbelt:dev
PUSH ?= false
DIST ?= dist
IMAGE_PLATFORMS ?= linux/amd64 linux/arm64

# A release has kubectl-mcp for every platform, and other builds for this one.
ifeq ($(VERSION),0.0.0-dev)
PLUGIN_PLATFORMS ?= $(shell go env GOOS)/$(shell go env GOARCH)
else
PLUGIN_PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
endif

.PHONY: image
image: ## Build the image IMG as tarballs in dist/, or push it with PUSH=true.
	@go run ./hack/dist -out '$(DIST)' -image '$(IMG)' -platforms '$(IMAGE_PLATFORMS)' -push=$(PUSH) image

.PHONY: dist
dist: ## Write install.yaml and the Helm chart for IMG, and kubectl-mcp archives, to dist/.
	@go run ./hack/dist -out '$(DIST)' -image '$(IMG)' -version '$(VERSION)' -platforms '$(PLUGIN_PLATFORMS)' release

.PHONY: generate-policy
generate: generate-policy
generate-policy: generate-api
	go run ./hack/policy config/policy/authors.yaml config/crd/bases/*.yaml
