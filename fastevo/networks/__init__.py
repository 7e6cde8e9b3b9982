"""Social networks for any model: generators, file readers and edge sampling."""
