version: "2"
run:
  build-tags: [profile]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, intrange, misspell, nolintlint, revive, unconvert, unparam, wastedassign]
  settings:
    errcheck:
      # Closing what was only read, and writing to a terminal or a test's connection.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
  exclusions:
    rules:
      - linters: [errcheck]
        source: '^\s*defer .*\.Close\(\)$'
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt]
