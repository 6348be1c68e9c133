"""Jobs built on the API, one package each."""
