name: CI
on: [push, pull_request]
jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    env:
      SENNBENCH_DATA: /home/runner/.cache/sennbench
      TORCH_INDEX_URL: https://download.pytorch.org/whl/cpu
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v7
        with:
          python-version: "3.15"
          cache: pip
      - uses: actions/cache@v6
        id: logs
        with:
          path: ~/.cache/sennbench
          key: logs-${{ hashFiles('bench/logs/catalogue.py') }}
      - name: Download the public logs
        if: steps.logs.outputs.cache-hit != 'true'
        run: |
          pip install torch --index-url "$TORCH_INDEX_URL"
          pip install .
          env -u SENNBENCH_DATA bench run --datasets helpdesk,bpi12wc,bpi13in --dry-run
      - run: bash .ci/run
