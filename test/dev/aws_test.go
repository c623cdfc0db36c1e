//go:build terraform && aws

package dev_test

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// standIn is a kubectl for a cluster with one bucket. It keeps the calls that would change the cluster in a file.
const standIn = `mkdir tools; PATH=$PWD/tools:$PATH; cat >tools/kubectl <<'EOF'
#!/bin/sh
case "$*" in
  "get managed "*) echo '{apiVersion: s3.aws.upbound.io/v1beta2, kind: Bucket, status: {atProvider: {id: guide}},
    metadata: {name: assets, uid: u, annotations: {crossplane.io/external-name: guide}},
    spec: {deletionPolicy: Delete, forProvider: {region: us-east-1}}}' ;;
  "get providerconfigs"*) echo '{apiVersion: aws.upbound.io/v1beta1, kind: ProviderConfig, metadata: {name: default},
    spec: {credentials: {source: Secret, secretRef: {namespace: crossplane-system, name: aws, key: file}},
    endpoint: {hostnameImmutable: true, url: {type: Static, static: %q}}}}' ;;
  "get secrets "*) printf %%s '{apiVersion: v1, kind: Secret, metadata: {namespace: crossplane-system, name: aws},
    stringData: {file: "[default]\naws_access_key_id = test\naws_secret_access_key = dummy-aws-key"}}' ;;
  get*metadata.uid*) printf u ;;
  get*) ;;
  *) echo "$*" >>calls ;;
esac
EOF
chmod +x tools/kubectl`

func TestAWSMovesFromCrossplaneAsItsPageSays(t *testing.T) {
	moto, err := url.Parse(os.Getenv("AWS_ENDPOINT_URL"))
	check(t, err)
	if !net.ParseIP(moto.Hostname()).IsLoopback() {
		t.Fatalf("AWS_ENDPOINT_URL is %q; it must be moto's, on a loopback address", moto)
	}
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPut, moto.JoinPath("guide").String(), nil)
	check(t, err)
	request.Header.Set("Authorization",
		"AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/s3/aws4_request, SignedHeaders=host, Signature=0")
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	check(t, response.Body.Close())

	follow(t, slices.Concat(
		[]typed{{command: fmt.Sprintf(standIn, moto)}},
		session(fromCrossplanePage, read(t, fromCrossplanePage)),
		[]typed{
			{"cat calls", []string{"patch … bucket.s3.aws.upbound.io/assets", "delete --cascade=orphan …/assets"}},
			{"setpoint get bucket/assets -o yaml", []string{"arn: arn:aws:s3:::guide"}},
		},
	), "--terraform-plugin", filepath.Join(os.Getenv("PLUGIN_TOOLS"), "aws/plugins"))
}
