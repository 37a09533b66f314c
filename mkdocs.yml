site_name: ricochet-env
site_description: Ricochet Robots as a reinforcement-learning benchmark
theme:
  name: material
  font: false
nav:
  - index.md
  - rules.md
  - Environments:
      - environments/index.md
      - environments/classic.md
      - environments/silver.md
      - environments/barriers.md
      - environments/full.md
      - environments/mini.md
      - environments/goal.md
      - environments/rounds.md
      - accelerators.md
      - libraries.md
  - Puzzles:
      - sources.md
      - generation.md
      - data.md
      - formats.md
  - Exact answers:
      - solver.md
      - planning.md
      - sweeps.md
  - Agents:
      - training.md
      - one-board.md
      - networks.md
      - evaluation.md
      - language.md
      - tracks.md
      - leaderboard.md
      - baselines.md
      - model-card.md
      - shaping.md
  - Playing and drawing:
      - table.md
      - play.md
      - pictures.md
      - notebooks.md
  - Reference:
      - cli.md
      - api.md
      - glossary.md
      - code.md
validation:
  omitted_files: warn
  anchors: warn
extra:
  polyfills: [assets/iframe-worker.js]
markdown_extensions:
  - tables
  - pymdownx.superfences
plugins:
  - offline
  - search:
      separator: '[\s\-.,:()]+'
  - mkdocstrings:
      handlers:
        python:
          paths: [., agents]
          options:
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_if_no_docstring: true
            filters: ["!^_"]
            inherited_members: true
            members_order: source
