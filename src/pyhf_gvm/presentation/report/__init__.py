"""One self-contained HTML page that shows what errors on errors change in a result, and why."""
