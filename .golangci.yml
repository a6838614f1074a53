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
          files: ["**/model/*.go", "**/themes/*.go", "**/internal/{backoff,diagnose,flagset,gate,sse}/*.go", "!$test"]
          deny:
            - {pkg: os, desc: this package does no I/O}
            - {pkg: net, desc: this package does no I/O}
        leaves:
          files: ["**/model/*.go", "**/themes/*.go", "**/internal/{backoff,flagset,sse}/*.go", "!$test"]
          deny: &ours
            - {pkg: stormwatch/, desc: see the import rules in docs/architecture.md}
        model-only:
          files: ["**/internal/{diagnose,gate,input,journal,plain,recording,report}/*.go", "!$test"]
          list-mode: lax
          allow: [stormwatch/model]
          deny: *ours
        control:
          files: ["**/internal/control/*.go", "!$test"]
          list-mode: lax
          allow: [stormwatch/model, stormwatch/internal/input]
          deny: *ours
        collectors:
          files: ["**/collectors/*.go", "!$test"]
          list-mode: lax
          allow: [stormwatch/model, stormwatch/internal/control, stormwatch/internal/input]
          deny: *ours
        ui:
          files: ["**/ui/*.go", "!$test"]
          list-mode: lax
          allow: [stormwatch/model, stormwatch/themes, stormwatch/ui/internal]
          deny: *ours
        monitor:
          files: ["**/internal/monitor/*.go", "!$test"]
          list-mode: lax
          allow: [stormwatch/model, stormwatch/collectors, stormwatch/internal/diagnose]
          deny: *ours
        replay:
          files: ["**/internal/replay/*.go", "!$test"]
          list-mode: lax
          allow: [stormwatch/model, stormwatch/ui, stormwatch/internal/monitor, stormwatch/internal/recording]
          deny: *ours
        wire:
          files: ["**/internal/{flagserver,fleet,tap}/*.go", "!$test"]
          list-mode: lax
          allow:
            - stormwatch/model
            - stormwatch/internal/backoff
            - stormwatch/internal/fault
            - stormwatch/internal/flagset
            - stormwatch/internal/input
            - stormwatch/internal/journal
            - stormwatch/internal/sse
          deny: *ours
        rig-and-drill:
          files: ["**/internal/{rig,drill}/*.go", "!$test"]
          list-mode: lax
          allow:
            - stormwatch/model
            - stormwatch/internal/control
            - stormwatch/internal/flagserver
            - stormwatch/internal/fleet
            - stormwatch/internal/input
            - stormwatch/collectors
            - stormwatch/internal/diagnose
            - stormwatch/internal/fault
            - stormwatch/internal/monitor
            - stormwatch/internal/rig
            - stormwatch/internal/tap
          deny: *ours
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports: {local-prefixes: [stormwatch]}

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
