version: "2"
run:
  build-tags: [profile]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocritic
    - intrange
    - lll
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
    - wastedassign
  settings:
    errcheck:
      # Closing what was only read, and writing to a terminal or a test's connection.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    gocritic:
      disable-all: true
      enabled-checks: [initClause, ruleguard]
      settings:
        ruleguard:
          failOn: all
          rules: ${base-path}/internal/testkit/lintrules/rules.go
    lll:
      # Lines are wrapped at 120. The rest is for a string or a signature that cannot be broken well.
      line-length: 130
      tab-width: 4
  exclusions:
    rules:
      - linters: [errcheck]
        source: '^\s*defer .*\.Close\(\)$'
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt]
