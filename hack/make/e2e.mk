.PHONY: e2e
e2e: ## Install a release on a real cluster and use it. Test flags go in ARGS.
	hack/e2e.sh ./test/e2e -ginkgo.v -ginkgo.no-color $(ARGS)

.PHONY: soak
soak: ## Call tools on a real cluster while its parts restart. Test flags go in ARGS.
	hack/e2e.sh ./test/soak -ginkgo.v -ginkgo.no-color $(ARGS)
