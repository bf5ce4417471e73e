"""The explorer page and its own routes, which are no part of the API and change with the page."""
