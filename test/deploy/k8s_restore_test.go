//go:build k8s

package deploy

import (
	"strings"
	"testing"
)

// restore loads setpoint.sql into a new database, and makes the Secrets "store" and "seal" for it.
// The server is the bundled one, which it takes out of the release and empties.
func (r *release) restore(t *testing.T) {
	t.Helper()
	r.kubectl(t, "annotate", "statefulset/setpoint-postgres", "service/setpoint-postgres",
		"secret/setpoint-postgres-tls", "helm.sh/resource-policy=keep")
	r.kubectl(t, "delete", "networkpolicy", "setpoint-postgres")
	r.sql(t, r.store, "CREATE DATABASE restored")
	r.store = append(r.store, "--dbname", "restored")
	r.sql(t, r.store, "DROP DATABASE setpoint WITH (FORCE)")
	r.script(t, strings.Join(
		r.kubectlWords("exec -i setpoint-postgres-0 -- psql --dbname restored --set ON_ERROR_STOP=1 <setpoint.sql"), " "))

	url := strings.Replace(r.secrets(t)["setpoint-postgres/url"], "/setpoint?", "/restored?", 1)
	r.kubectl(t, "create", "secret", "generic", "store", "--from-literal", "url="+url, "--from-literal", "ca.crt="+r.ca)
	r.kubectl(t, "create", "secret", "generic", "seal", "--from-file", "seal-key=setpoint.key")
	r.kubectl(t, "delete", "secret", "setpoint-seal-key")

	_, err := r.try(strings.NewReader(`
apiVersion: v1
kind: Pod
metadata: {name: restore}
spec:
  restartPolicy: Never
  enableServiceLinks: false
  securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
  containers:
    - name: restore
      image: `+r.image(t)+`
      imagePullPolicy: IfNotPresent
      args: [restore, --database-url-file, /etc/setpoint/postgres/url, --seal-key-file, /seal/seal-key]
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      volumeMounts: [{name: store, mountPath: /etc/setpoint/postgres}, {name: seal, mountPath: /seal}]
  volumes:
    - {name: store, secret: {secretName: store}}
    - {name: seal, secret: {secretName: seal}}
`), r.kubectlWords("create", "-f", "-")...)
	check(t, err)
	r.kubectl(t, "wait", "pod/restore", "--for=jsonpath={.status.phase}=Succeeded", "--timeout", patience.String())
}
