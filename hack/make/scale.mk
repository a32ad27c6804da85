.PHONY: bench-scale
bench-scale: build ## Measure the operator at 100 and 1,000 servers. Flags go in ARGS.
	$(WITH_KUBE) go run ./hack/benchscale $(ARGS)
