"""One module per subcommand. `ssl_mnist.cli` calls the `run_*` function of each."""
