"""One module per command. They import nothing heavy, so that --help is instant."""
