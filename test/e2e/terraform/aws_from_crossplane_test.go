//go:build terraform && aws

package terraform_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"
)

// cluster has the objects that Crossplane would have for some external resources.
type cluster struct {
	*moto
	items []map[string]any
}

// add adds an object that is written in YAML's flow style, and returns it.
func (c *cluster) add(members string) (object map[string]any) {
	c.sp.T.Helper()
	c.sp.Must(yaml.Unmarshal([]byte("{"+members+"}"), &object))
	c.items = append(c.items, object)
	return object
}

// managed adds a managed resource, which is named as in ec2/v1beta1/VPC/main, with what Kubernetes and Crossplane
// add. Both its forProvider and its atProvider have the fields.
func (c *cluster) managed(name, externalName, fields, declared, observed string) (metadata, spec map[string]any) {
	c.sp.T.Helper()
	parts := strings.Split(name, "/")
	domain, inMetadata, inSpec := "aws.upbound.io", "", "deletionPolicy: Delete, providerConfigRef: {name: default}"
	if parts[0] == "s3" {
		domain, inMetadata = "aws.m.upbound.io", "namespace: shop"
		inSpec = "providerConfigRef: {kind: ClusterProviderConfig, name: default}"
	}
	if parts[0] != "iam" {
		fields = "region: us-east-1, " + fields
	}
	join := func(a, b string) string { return strings.Trim(strings.Trim(a, ", ")+", "+b, ", ") }
	object := c.add(fmt.Sprintf(`apiVersion: %s.%s/%s, kind: %s, metadata: {name: %s, uid: uid-%d, generation: 3,
		resourceVersion: "4711", creationTimestamp: "2026-03-01T10:00:00Z",
		finalizers: [finalizer.managedresource.crossplane.io],
		annotations: {crossplane.io/external-name: %q, kubectl.kubernetes.io/last-applied-configuration: "{}",
			crossplane.io/external-create-pending: "2026-03-01T10:00:01Z",
			crossplane.io/external-create-succeeded: "2026-03-01T10:00:01Z"}, %s},
		spec: {forProvider: {%s}, initProvider: {}, managementPolicies: ["*"], %s},
		status: {atProvider: {%s}, conditions: [{type: Synced, status: "True"}, {type: Ready, status: "True"}]}`,
		parts[0], domain, parts[1], parts[2], parts[3], len(c.items), externalName, inMetadata,
		join(fields, declared), inSpec, join(fields, observed)))
	metadata, _ = object["metadata"].(map[string]any)
	spec, _ = object["spec"].(map[string]any)
	return metadata, spec
}

func (c *cluster) secret(namespace, name, key, value string) {
	c.add(fmt.Sprintf("apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: %s}, data: {%s: %s}",
		namespace, name, key, base64.StdEncoding.EncodeToString([]byte(value))))
}

// export returns what `kubectl get -o yaml` would print.
func (c *cluster) export() string {
	text, err := yaml.Marshal(map[string]any{
		"apiVersion": "v1", "kind": "List", "items": c.items, "metadata": map[string]any{"resourceVersion": ""},
	})
	c.sp.Must(err)
	return string(text)
}

func (c *cluster) addConfigs() {
	for _, kind := range []string{
		"aws.upbound.io/v1beta1, kind: ProviderConfig", "aws.m.upbound.io/v1beta1, kind: ClusterProviderConfig",
	} {
		c.add(fmt.Sprintf(`apiVersion: %s, metadata: {name: default, finalizers: [in-use.crossplane.io]}, status: {users: 9},
			spec: {credentials: {source: Secret, secretRef: {namespace: crossplane-system, name: aws, key: credentials}},
			endpoint: {hostnameImmutable: true, url: {type: Static, static: %q}}}`, kind, c.viaURL))
	}
	c.secret("crossplane-system", "aws", "credentials",
		"[default]\naws_access_key_id = test\naws_secret_access_key = dummy-aws-key\n")
}

// addNetwork returns the ids of the VPC and of the route table.
func (c *cluster) addNetwork() (vpc, table string) {
	ec2 := func(action, element string) string { return strings.Fields(c.query("ec2", action, element) + " ?")[0] }
	vpc = ec2("CreateVpc&CidrBlock=10.7.0.0/16", "vpcId")
	ec2("CreateTags&ResourceId.1="+vpc+"&Tag.1.Key=crossplane-kind&Tag.1.Value=vpc.ec2.aws.upbound.io"+
		"&Tag.2.Key=crossplane-name&Tag.2.Value=main", "return")
	c.managed("ec2/v1beta1/VPC/main", vpc, "cidrBlock: 10.7.0.0/16, enableDnsSupport: true, instanceTenancy: default, "+
		"tags: {crossplane-kind: vpc.ec2.aws.upbound.io, crossplane-name: main}", "", "id: "+vpc)
	inVPC, refersToVPC := "vpcId: "+vpc, "vpcIdRef: {name: main}, vpcIdSelector: {matchLabels: {net: main}}"
	var subnets []string
	for i, zone := range []string{"a", "b"} {
		create := fmt.Sprintf("CreateSubnet&VpcId=%s&CidrBlock=10.7.%d.0/24&AvailabilityZone=us-east-1%s", vpc, i, zone)
		id := ec2(create, "subnetId")
		subnets = append(subnets, id)
		// The plugin refuses both forms of the zone together, and the last field without two others.
		c.managed("ec2/v1beta1/Subnet/"+zone, id, fmt.Sprintf("%s, cidrBlock: 10.7.%d.0/24, availabilityZone: us-east-1%s, "+
			"availabilityZoneId: %s, mapCustomerOwnedIpOnLaunch: false", inVPC, i, zone,
			ec2("DescribeSubnets&SubnetId.1="+id, "availabilityZoneId")), refersToVPC, "id: "+id)
	}
	gateway := ec2("CreateInternetGateway", "internetGatewayId")
	ec2("AttachInternetGateway&VpcId="+vpc+"&InternetGatewayId="+gateway, "return")
	c.managed("ec2/v1beta1/InternetGateway/main", gateway, inVPC, refersToVPC, "id: "+gateway)
	table = ec2("CreateRouteTable&VpcId="+vpc, "routeTableId")
	c.managed("ec2/v1beta1/RouteTable/public", table, inVPC, refersToVPC, "id: "+table)
	ec2("CreateRoute&DestinationCidrBlock=0.0.0.0/0&RouteTableId="+table+"&GatewayId="+gateway, "return")
	c.managed("ec2/v1beta2/Route/out", "r-"+table+"1080289494",
		"destinationCidrBlock: 0.0.0.0/0, routeTableId: "+table+", gatewayId: "+gateway,
		"routeTableIdRef: {name: public}, gatewayIdRef: {name: main}", "id: r-"+table+"1080289494")
	association := ec2("AssociateRouteTable&RouteTableId="+table+"&SubnetId="+subnets[0], "associationId")
	c.managed("ec2/v1beta1/RouteTableAssociation/a", association, "routeTableId: "+table+", subnetId: "+subnets[0],
		"routeTableIdRef: {name: public}, subnetIdRef: {name: a}", "id: "+association)
	group := ec2("CreateSecurityGroup&GroupName=web&GroupDescription=web&VpcId="+vpc, "groupId")
	c.managed("ec2/v1beta1/SecurityGroup/web", group, inVPC+", name: web, description: web", refersToVPC, "id: "+group)
	ec2("AuthorizeSecurityGroupIngress&GroupId="+group+"&IpPermissions.1.IpProtocol=tcp&IpPermissions.1.FromPort=443"+
		"&IpPermissions.1.ToPort=443&IpPermissions.1.IpRanges.1.CidrIp=10.0.0.0/8", "return")
	c.managed("ec2/v1beta1/SecurityGroupRule/https", "sgrule-1234567", "securityGroupId: "+group+
		", type: ingress, protocol: tcp, fromPort: 443, toPort: 443, cidrBlocks: [10.0.0.0/8], self: false",
		"securityGroupIdRef: {name: web}", "id: sgrule-1234567")
	c.query("rds", "CreateDBSubnetGroup&DBSubnetGroupName=private&DBSubnetGroupDescription=private"+
		"&SubnetIds.SubnetIdentifier.1="+subnets[0]+"&SubnetIds.SubnetIdentifier.2="+subnets[1], "DBSubnetGroupName")
	c.managed("rds/v1beta1/SubnetGroup/private", "private",
		"description: private, subnetIds: ["+subnets[1]+", "+subnets[0]+"]",
		"subnetIdRefs: [{name: b}, {name: a}]", "id: private")
	return vpc, table
}

func (c *cluster) addDatabase(name, password string) {
	id := c.query("rds", "CreateDBInstance&DBInstanceIdentifier="+name+"-db&Engine=postgres&DBInstanceClass=db.t3.micro"+
		"&AllocatedStorage=20&MasterUsername=app&MasterUserPassword="+password, "DbiResourceId")
	_, spec := c.managed("rds/v1beta3/Instance/"+name, id,
		"engine: postgres, instanceClass: db.t3.micro, allocatedStorage: 20, username: app, skipFinalSnapshot: true",
		"autoGeneratePassword: true, passwordSecretRef: {namespace: apps, name: "+name+", key: password}",
		"id: "+id+", identifier: "+name+"-db, resourceId: "+id)
	spec["deletionPolicy"] = "Orphan"
	spec["writeConnectionSecretToRef"] = map[string]any{"namespace": "apps", "name": name + "-login"}
}

// addIdentities returns the secret of the access key.
func (c *cluster) addIdentities() string {
	const trust = `{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"sts:AssumeRole",` +
		`"Principal":{"Service":"ec2.amazonaws.com"}}]}`
	const rights = `{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"s3:GetObject","Resource":"*"}]}`
	arn := c.query("iam", "CreateRole&RoleName=app-x7k2&AssumeRolePolicyDocument="+url.QueryEscape(trust), "Arn")
	c.managed("iam/v1beta1/Role/app", "app-x7k2",
		fmt.Sprintf("assumeRolePolicy: %q, path: /, maxSessionDuration: 3600", trust),
		"", fmt.Sprintf("id: app-x7k2, arn: %q", arn))
	arn = c.query("iam", "CreatePolicy&PolicyName=read-x7k2&PolicyDocument="+url.QueryEscape(rights), "Arn")
	c.managed("iam/v1beta1/Policy/read", "read-x7k2", fmt.Sprintf("policy: %q, path: /", rights), "",
		fmt.Sprintf("id: %q, arn: %[1]q", arn))
	c.query("iam", "AttachRolePolicy&RoleName=app-x7k2&PolicyArn="+arn, "RequestId")
	c.managed("iam/v1beta1/RolePolicyAttachment/app-read", "app-x7k2-20260301100001",
		fmt.Sprintf("role: app-x7k2, policyArn: %q", arn),
		"roleRef: {name: app}, policyArnRef: {name: read}", "id: app-x7k2-20260301100001")
	c.query("iam", "CreateUser&UserName=ci", "Arn")
	// Without an id, it is found by its external name.
	c.managed("iam/v1beta1/User/ci", "ci", "path: /", "", "")
	key := c.ask("iam", http.MethodPost, "/", "Action=CreateAccessKey&UserName=ci")
	id := elements(key, "AccessKeyId")
	_, spec := c.managed("iam/v1beta1/AccessKey/ci", id, "user: ci, status: Active", "userRef: {name: ci}", "id: "+id)
	spec["writeConnectionSecretToRef"] = map[string]any{"namespace": "apps", "name": "ci-key"}
	c.secret("apps", "ci-key", "attribute.secret", elements(key, "SecretAccessKey"))
	return elements(key, "SecretAccessKey")
}

func (c *cluster) addStorage() {
	c.ask("s3", http.MethodPut, "/shop-assets-x7k2", "")
	c.setTag("shop-assets-x7k2", "prod")
	metadata, _ := c.managed("s3/v1beta1/Bucket/assets", "shop-assets-x7k2", "tags: {env: prod}",
		"bucketNamespace: global", "id: shop-assets-x7k2, versioning: {enabled: true}")
	metadata["ownerReferences"] = []any{map[string]any{
		"apiVersion": "example.org/v1", "kind": "Site", "name": "shop", "uid": "uid-site", "controller": true,
	}}
	c.ask("s3", http.MethodPut, "/shop-assets-x7k2?versioning",
		"<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>")
	c.managed("s3/v1beta1/BucketVersioning/assets", "shop-assets-x7k2",
		"bucket: shop-assets-x7k2, versioningConfiguration: {status: Enabled}", "bucketRef: {name: assets}",
		"id: shop-assets-x7k2")

	for _, name := range []string{"events", "held"} {
		arn := c.query("sns", "CreateTopic&Name="+name, "TopicArn")
		c.query("sns", "SetTopicAttributes&AttributeName=DisplayName&AttributeValue=live&TopicArn="+arn, "RequestId")
		metadata, _ = c.managed("sns/v1beta1/Topic/"+name, name, "displayName: stale", "",
			fmt.Sprintf("id: %q, arn: %[1]q", arn))
	}
	annotations, _ := metadata["annotations"].(map[string]any)
	annotations["crossplane.io/paused"] = "true"
	queue := gjson.Get(c.call("sqs", "AmazonSQS.CreateQueue", `{"QueueName": "theirs"}`), "QueueUrl").Str
	_, spec := c.managed("sqs/v1beta1/Queue/theirs", queue, "", "", fmt.Sprintf("id: %q, name: theirs", queue))
	spec["managementPolicies"] = []any{"Observe"}
}

func TestAWSMovesFromCrossplane(t *testing.T) {
	sp, m := startWithAWS(t, "SETPOINT_POLL=5s")
	c, out := &cluster{moto: m}, t.TempDir()
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the import wrote:\n%s", folderText(sp, out))
		}
	})
	const password = "the-orders-password"
	vpc, table := c.addNetwork()
	c.addDatabase("orders", password)
	c.secret("apps", "orders", "password", password)
	c.addDatabase("ledger", "a-password-that-is-not-exported")
	c.addDatabase("reports", password)
	c.secret("apps", "reports", "password", "one-that-crossplane-has-not-applied")
	c.secret("apps", "reports-login", "attribute.password", password)
	secrets := []string{password, c.addIdentities(), "dummy-aws-key"}
	c.addStorage()
	c.add("apiVersion: helm.crossplane.io/v1beta1, kind: Release, metadata: {name: web}, spec: {forProvider: {}}")
	command := []string{"import", "crossplane", "-f", "-", "--out", out}
	notes := func() string {
		text, err := os.ReadFile(filepath.Join(out, "NOTES.txt"))
		sp.Must(err)
		return string(text)
	}

	revision := sp.Revision()
	sp.Mentions(sp.RunFailing(strings.Replace(c.export(), "name: ledger-login", "name: Not Valid", 1), command...),
		"Not Valid", "Nothing was stored")
	sp.Equal("the revision after bad input", sp.Revision(), revision)
	sp.RunWithInput(c.export(), append(command, "--timeout=0")...)
	sp.Mentions(notes(), "the ClusterProviderConfig default: neither the export nor Setpoint has it")

	c.addConfigs()
	sp.Mentions(sp.RunWithInput(c.export(), command...), "23 resources are observed")
	sp.Mentions(notes(), "release.helm.crossplane.io/web: not imported", "the key password of the Secret apps/ledger",
		"availabilityZoneId is left out", "differs from the spec in displayName",
		"topic.sns.aws.upbound.io/held: it is paused", "forProvider.bucketNamespace is not carried over")
	sp.Mentions(notes(), "reports: its connection secret has another password")
	sp.Lacks("the notes", notes(), "neither the export", "cannot be observed", "not observed yet", "would change",
		"ignoreFields")
	written := folderText(sp, out)
	sp.Lacks("the files", written, append(secrets, "deletionPolicy: Delete", "vpcId: ", "policyArn: ", "subnetIds:")...)
	sp.Mentions(written, "s3.aws.m.upbound.io/v1beta1", "crossplane.io/external-name: read-x7k2", "identifier: orders-db",
		"crossplane.io/external-name: db-", "passwordSecretRef", "composite 'shop' 'site.example.org/shop' 'uid-site'")

	// A password that arrives later must not reach the database.
	sp.Apply("{apiVersion: v1, kind: Secret, metadata: {namespace: apps, name: ledger}, stringData: {password: new-one}}")
	expectEmptyPlan(sp, out)
	sp.Run("apply", "-f", out, "--wait")
	sp.AwaitPolls(2)
	sp.Mentions(sp.RunWithInput(c.export(), command...), "2 resources are observed, and 21 were taken over before")
	sp.Run("apply", "-f", out, "--wait")
	sp.Lacks("the spec", sp.Get("instance.rds/ledger").GetSpec(), "passwordSecretRef", "autoGeneratePassword")
	sp.Equal("the writes of the takeover", fmt.Sprint(m.written()), "[]")
	revealed := func(name, key string) string {
		return sp.Run("get", "secret/"+name, "-n", "apps", "--reveal", "-o", "jsonpath={.stringData."+key+"}")
	}
	sp.Equal("the access key", revealed("ci-key", "password"), secrets[1])
	sp.Equal("the login", revealed("orders-login", "password"), password)
	neverShows(sp, secrets...)

	// What has been taken over keeps its manifest after it has left Crossplane.
	c.items = c.items[:1]
	sp.RunWithInput(c.export(), command...)
	sp.Mentions(folderText(sp, out), "kind: SecurityGroupRule", "kind: BucketVersioning", "kind: ClusterProviderConfig")

	back := t.TempDir()
	sp.Run("export", "terraform", "--out", back)
	sp.Equal("what an exported subnet depends on",
		gjson.Get(folderText(sp, back), "resource.aws_subnet.a.depends_on|@ugly").Raw, `["aws_vpc.main"]`)

	sp.Mentions(sp.PlanSteps("{apiVersion: v1, kind: Secret, metadata: {namespace: apps, name: orders}, "+
		"stringData: {password: a-rotated-password}}"), "orders", "update")

	m.setTag("shop-assets-x7k2", "by-hand")
	m.query("ec2", "DeleteRoute&DestinationCidrBlock=0.0.0.0/0&RouteTableId="+table, "return")
	m.query("sns", "SetTopicAttributes&AttributeName=DisplayName&AttributeValue=by-hand"+
		"&TopicArn=arn:aws:sns:us-east-1:123456789012:events", "RequestId")
	sp.Eventually("the tag", "prod", m.tag("shop-assets-x7k2"))
	sp.EventuallyMentions("the routes", func() string {
		return m.query("ec2", "DescribeRouteTables&RouteTableId.1="+table, "destinationCidrBlock")
	}, "0.0.0.0/0")
	sp.EventuallyMentions("the writes", func() string { return fmt.Sprint(m.written()) }, "SetTopicAttributes")
	sp.Run("wait", "--for=condition=Ready", "-f", out)

	sp.Mentions(sp.RunFailing("", "delete", "-f", out), "bucket/assets", "--delete-data")
	sp.Run("delete", "-f", out, "--delete-data", "--wait=false")
	runWithRetries(sp, "wait", "--for=delete", "-f", out)
	writes := m.written()
	for _, pair := range [][2]string{
		{"DeleteDBSubnetGroup", "DeleteSubnet"}, {"DisassociateRouteTable", "DeleteRouteTable"},
		{"DeleteSubnet", "DeleteVpc"},
		{"DeleteRoute", "DeleteInternetGateway"}, {"RevokeSecurityGroupIngress", "DeleteSecurityGroup"},
		{"DetachRolePolicy", "DeletePolicy"}, {"DetachRolePolicy", "DeleteRole"}, {"DeleteAccessKey", "DeleteUser"},
	} {
		if first := slices.Index(writes, pair[0]); first < 0 || first > slices.Index(writes, pair[1]) {
			t.Errorf("%s is not before %s in %v", pair[0], pair[1], writes)
		}
	}
	sp.Lacks("the VPCs", m.query("ec2", "DescribeVpcs", "vpcId"), vpc)
	sp.Equal("the buckets", elements(m.ask("s3", http.MethodGet, "/", ""), "Name"), "")
	sp.Equal("the topics", m.query("sns", "ListTopics", "TopicArn"), "arn:aws:sns:us-east-1:123456789012:held")
	sp.Mentions(m.query("rds", "DescribeDBInstances", "DBInstanceIdentifier"), "orders-db", "ledger-db")
	sp.Lacks("the writes", fmt.Sprint(writes), "DBInstance", "Queue")
}
