site_name: graftrec
theme:
  name: readthedocs
  highlightjs: false
markdown_extensions: [tables, pymdownx.superfences]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            separate_signature: true
            members_order: source
            heading_level: 3
validation:
  anchors: warn
nav:
  - index.md
  - Guides:
      - example.md
      - batch.md
      - shop.md
      - sessions.md
      - newcomers.md
      - side-information.md
      - migrating.md
  - A live site: [serving.md, explorer.md, updating.md]
  - Research: [comparing.md, extending.md, papers.md, models.md, benchmarks.md]
  - Reference: [usage.md, data.md, auto.md, scale.md, api.md, model-file.md, architecture.md]
