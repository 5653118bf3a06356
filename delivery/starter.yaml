# yaml-language-server: $schema=./.review.schema.json
#
# This repository's review policy. Every key is optional.
# Models, keys and commands do not belong here: they go in each person's own config file.
# A change is reviewed under this file as the target branch has it, never under its own edit of it.

# Review only these files, and leave out those. Lock files, binaries and installed dependencies are left out anyway.
# include: ["src/**"]
# exclude: ["docs/**", "**/*.snap"]

# Exit with code 4 on a finding this severe or worse: blocker, high, medium or low.
# min_severity: high

# How everyone's reviewer works, unless a flag says otherwise. "reviewlab promote" writes these from a benchmark.
# strategy: ranked
# effort: medium

# Agents are named here and defined under "agents" in the config file.
# agent: project
# fallback_agent: claude
# cross_check: claude

# Minutes that an agent may take, and tokens that it may spend on one review.
# timeout: 15
# max_tokens: 2000000

# Every rule that matches a file applies to it, beside the built-in checklist for its language.
# "review rules explain PATH" shows which ones do.
rules:
  # - name: bound-sql-parameters
  #   files: ["**/*.go"]
  #   prompt: Values reach SQL only as bound parameters, never through string formatting.
  #   severity: blocker
  #   owner: database team
  #   whitelist: ["sqlsafe.Identifier"]
