version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - funlen
    - gocognit
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - thelper
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
  settings:
    funlen: {lines: 80, statements: 50}
    gocognit: {min-complexity: 25}
    nolintlint: {require-explanation: true, require-specific: true}
    # The import rules of docs/architecture.md. Tests may import any of our packages.
    depguard:
      rules:
        terminal-libraries:
          files: ["$all", "!**/ui/*.go", "!$test"]
          deny:
            - {pkg: github.com/charmbracelet, desc: only ui draws on the terminal}
            - {pkg: github.com/guptarohit/asciigraph, desc: only ui draws on the terminal}
        pure:
          files: ["**/model/**", "**/themes/**", "**/internal/{policy,protocol}/**", "**/internal/judge/{diagnose,gate,audit}/**", "!$test"]
          list-mode: lax
          allow: [net/url]
          deny:
            - {pkg: os, desc: this package does no I/O}
            - {pkg: net, desc: this package does no I/O}
        model:
          files: ["**/model/**", "**/themes/**", "!$test"]
          list-mode: lax
          allow: [stormwatch/model/]
          deny: &ours
            - {pkg: stormwatch/, desc: see the import rules in docs/architecture.md}
        fold-parts:
          files: ["**/model/internal/{streams,clients}/**", "!$test"]
          deny:
            - {pkg: stormwatch/model/internal/storm, desc: "streams and clients feed storm, and nothing points back"}
        input:
          files: ["**/internal/input/**", "!$test"]
          list-mode: lax
          allow: [stormwatch/model]
          deny: *ours
        rules:
          files: ["**/internal/{policy,protocol}/**", "!$test"]
          list-mode: lax
          allow: [stormwatch/model, stormwatch/internal/input, stormwatch/internal/policy, stormwatch/internal/protocol]
          deny: *ours
        traffic:
          files: ["**/internal/traffic/**", "!$test"]
          list-mode: lax
          allow: [stormwatch/model, stormwatch/internal/input, stormwatch/internal/policy, stormwatch/internal/protocol, stormwatch/internal/traffic]
          deny: *ours
        collectors:
          files: ["**/collectors/**", "!$test"]
          list-mode: lax
          allow: [stormwatch/model, stormwatch/collectors, stormwatch/internal/input, stormwatch/internal/protocol, stormwatch/internal/traffic/control]
          deny: *ours
        ui:
          files: ["**/ui/**", "!$test"]
          list-mode: lax
          allow: [stormwatch/model, stormwatch/themes, stormwatch/ui/internal]
          deny: *ours
        findings:
          files: ["**/internal/judge/{diagnose,gate}/**", "!$test"]
          list-mode: lax
          allow: [stormwatch/model]
          deny: *ours
        output:
          files: ["**/internal/output/**", "!$test"]
          list-mode: lax
          allow: [stormwatch/model, stormwatch/internal/output]
          deny: *ours
        commands:
          files: ["**/internal/**", "!**/internal/testkit/**", "!$test"]
          deny:
            - {pkg: stormwatch/internal/cli, desc: nothing imports the command line}
            - {pkg: stormwatch/internal/testkit, desc: only tests import the test kit}
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports: {local-prefixes: [stormwatch]}

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
