version: "2"
linters:
  default: standard
  enable: [errorlint, unconvert, copyloopvar, wastedassign, lll]
  settings:
    lll: {line-length: 120, tab-width: 4}
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, golines]
  settings:
    golines: {max-len: 120, tab-len: 4, reformat-tags: false}
