site_name: ricochet-env
site_description: Ricochet Robots as a reinforcement-learning benchmark
theme:
  font: false
nav:
  - Start: [index.md, installation.md, quickstart.md, rules.md]
  - Guides:
      [environments.md, puzzles.md, exact-answers.md, one-board.md, true-values.md, data.md, offline.md, training.md, own-method.md, networks.md, evaluation.md]
  - The benchmark: [tracks.md, leaderboard.md, studies.md, model-card.md]
  - Integrations: [sb3.md, accelerators.md, libraries.md, language.md, table.md, pictures.md]
  - Reference: [cli.md, formats.md, api.md, performance.md, internals.md, changelog.md]
validation:
  anchors: warn
extra:
  polyfills: [assets/iframe-worker.js]
plugins: [offline, search]
