version: "2"

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - forbidigo
    - lll
    - makezero
    - misspell
    - nilerr
    - nilnesserr
    - nolintlint
    - unconvert
  settings:
    # The state service's layers, from the top: transport, control, dispatch, kinds, write, admission, rules,
    # identity, store, model. A package imports only from its own layer and those below it.
    depguard:
      rules:
        control:
          files: ["**/services/state/internal/control/**", "!$test"]
          deny:
            - pkg: github.com/setpoint/setpoint/services/state/internal/transport
            - pkg: google.golang.org/grpc
              desc: use cases do not depend on a transport
        dispatch:
          files: ["**/services/state/internal/dispatch/**", "!$test"]
          deny:
            - pkg: github.com/setpoint/setpoint/services/state/internal/transport
            - pkg: github.com/setpoint/setpoint/services/state/internal/control
            - pkg: google.golang.org/grpc
              desc: use cases do not depend on a transport
        kinds:
          files: ["**/services/state/internal/kinds/**", "!$test"]
          deny:
            - pkg: github.com/setpoint/setpoint/services/state/internal/transport
            - pkg: github.com/setpoint/setpoint/services/state/internal/control
            - pkg: github.com/setpoint/setpoint/services/state/internal/dispatch
        write:
          files: ["**/services/state/internal/write/**", "!$test"]
          deny:
            - pkg: github.com/setpoint/setpoint/services/state/internal/transport
            - pkg: github.com/setpoint/setpoint/services/state/internal/control
            - pkg: github.com/setpoint/setpoint/services/state/internal/dispatch
            - pkg: github.com/setpoint/setpoint/services/state/internal/kinds
        admission:
          files: ["**/services/state/internal/admission/**", "!$test"]
          deny:
            - pkg: github.com/setpoint/setpoint/services/state/internal/transport
            - pkg: github.com/setpoint/setpoint/services/state/internal/control
            - pkg: github.com/setpoint/setpoint/services/state/internal/dispatch
            - pkg: github.com/setpoint/setpoint/services/state/internal/kinds
            - pkg: github.com/setpoint/setpoint/services/state/internal/write
        rules:
          files: ["**/services/state/internal/rules/**", "!$test"]
          deny:
            - pkg: github.com/setpoint/setpoint/services/state/internal/transport
            - pkg: github.com/setpoint/setpoint/services/state/internal/control
            - pkg: github.com/setpoint/setpoint/services/state/internal/dispatch
            - pkg: github.com/setpoint/setpoint/services/state/internal/kinds
            - pkg: github.com/setpoint/setpoint/services/state/internal/write
            - pkg: github.com/setpoint/setpoint/services/state/internal/admission
        identity:
          files: ["**/services/state/internal/identity/**", "!$test"]
          deny:
            - pkg: github.com/setpoint/setpoint/services/state/internal/transport
            - pkg: github.com/setpoint/setpoint/services/state/internal/control
            - pkg: github.com/setpoint/setpoint/services/state/internal/dispatch
            - pkg: github.com/setpoint/setpoint/services/state/internal/kinds
            - pkg: github.com/setpoint/setpoint/services/state/internal/write
            - pkg: github.com/setpoint/setpoint/services/state/internal/admission
            - pkg: github.com/setpoint/setpoint/services/state/internal/rules
        store:
          files: ["**/services/state/internal/store/**", "!$test"]
          deny:
            - pkg: github.com/setpoint/setpoint/services/state/internal/transport
            - pkg: github.com/setpoint/setpoint/services/state/internal/control
            - pkg: github.com/setpoint/setpoint/services/state/internal/dispatch
            - pkg: github.com/setpoint/setpoint/services/state/internal/kinds
            - pkg: github.com/setpoint/setpoint/services/state/internal/write
            - pkg: github.com/setpoint/setpoint/services/state/internal/admission
            - pkg: github.com/setpoint/setpoint/services/state/internal/rules
            - pkg: github.com/setpoint/setpoint/services/state/internal/identity
        model:
          files: ["**/services/state/internal/model/**", "!$test"]
          deny:
            - pkg: github.com/setpoint/setpoint/services/state/internal/transport
            - pkg: github.com/setpoint/setpoint/services/state/internal/control
            - pkg: github.com/setpoint/setpoint/services/state/internal/dispatch
            - pkg: github.com/setpoint/setpoint/services/state/internal/kinds
            - pkg: github.com/setpoint/setpoint/services/state/internal/write
            - pkg: github.com/setpoint/setpoint/services/state/internal/admission
            - pkg: github.com/setpoint/setpoint/services/state/internal/rules
            - pkg: github.com/setpoint/setpoint/services/state/internal/identity
            - pkg: github.com/setpoint/setpoint/services/state/internal/store
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^store\.Tx\.(Put|Reissue|Remove)$
          msg: store a resource through write.Writer
        - pattern: ^apiv1\.(Resource\.Spec|Metadata\.Generation)$
          msg: only package write changes a spec or a generation; read them with their getters
        - pattern: ^storev1\.Record\.DeclaredSpec$
          msg: only package write changes a spec; read it with Record.Declared
    lll:
      line-length: 120
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
      # The rule about specs is for the state service, apart from the write pipeline and the store below it.
      - linters: [forbidigo]
        path-except: ^services/state/
      - linters: [forbidigo]
        path: ^services/state/internal/(write|store)/|_test\.go$
      # A struct tag and a directive cannot be wrapped.
      - linters: [lll]
        source: '^\s*//go:|^\s*\w+\s.*`\w+:".*"`'

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/setpoint/setpoint]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
