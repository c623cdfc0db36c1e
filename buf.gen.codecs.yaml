# Codecs without reflection, for the messages of every pass and every check. They are methods,
# so the packages of libs/ get none: there they would have to last.
version: v2
inputs:
  - directory: .
    paths: [proto/setpoint/worker, proto/setpoint/store]
    types:
      - setpoint.store.v1.EncodedChanges
      - setpoint.store.v1.Record
      - setpoint.worker.v1.ClaimResponse
      - setpoint.worker.v1.MarkRequest
      - setpoint.worker.v1.ReadSliceResponse
      - setpoint.worker.v1.ReportRequest
plugins:
  - local: protoc-gen-go-vtproto
    out: .
    opt:
      - module=github.com/setpoint/setpoint
      - features=size+marshal+unmarshal+clone+equal
