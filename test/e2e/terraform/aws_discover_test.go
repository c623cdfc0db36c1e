//go:build terraform && aws

package terraform_test

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/providers/terraform/exchange"
	"github.com/setpoint/setpoint/test/e2e"
)

// awkwardResources have nested blocks, attributes that conflict with or need each other, and secrets.
const awkwardResources = `
resource "aws_vpc" "it" {
  cidr_block = "10.5.0.0/16"
  tags       = { Name = "main" }
}
resource "aws_subnet" "it" {
  vpc_id     = aws_vpc.it.id
  cidr_block = "10.5.1.0/24"
}
resource "aws_security_group" "it" {
  name_prefix = "web"
  description = "web servers"
  vpc_id      = aws_vpc.it.id
  egress {
    protocol    = "-1"
    from_port   = 0
    to_port     = 0
    cidr_blocks = ["0.0.0.0/0"]
  }
}
resource "aws_instance" "it" {
  ami           = "ami-12c6146b"
  instance_type = "t3.micro"
  subnet_id     = aws_subnet.it.id
  user_data     = "echo boot-secret"
  tags          = { Name = "web" }
}
resource "aws_dynamodb_table" "it" {
  name         = "carts"
  billing_mode = "PAY_PER_REQUEST"
  hash_key     = "pk"
  attribute {
    name = "pk"
    type = "S"
  }
  attribute {
    name = "shop"
    type = "S"
  }
  global_secondary_index {
    name            = "shops"
    hash_key        = "shop"
    projection_type = "ALL"
  }
}
resource "aws_iam_role" "it" {
  name               = "app"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "lambda.amazonaws.com" } }]
  })
}
resource "aws_iam_policy" "it" {
  name   = "read"
  policy = jsonencode({ Version = "2012-10-17", Statement = [{ Effect = "Allow", Action = "s3:*", Resource = "*" }] })
}
resource "aws_iam_role_policy_attachment" "it" {
  role       = aws_iam_role.it.name
  policy_arn = aws_iam_policy.it.arn
}
resource "aws_vpc_security_group_ingress_rule" "it" {
  security_group_id = aws_security_group.it.id
  ip_protocol       = "tcp"
  from_port         = 0
  to_port           = 80
  cidr_ipv4         = "10.0.0.0/8"
}
resource "aws_lambda_function" "it" {
  function_name = "work"
  role          = aws_iam_role.it.arn
  filename      = "code.zip"
  handler       = "main.run"
  runtime       = "python3.12"
  timeout       = 9
  environment {
    variables = { KEY = "variable-secret" }
  }
}
resource "aws_ssm_parameter" "it" {
  name  = "/app/key"
  type  = "SecureString"
  value = "parameter-secret"
}
resource "aws_cloudwatch_log_group" "it" {
  name              = "app"
  retention_in_days = 7
}
resource "aws_launch_template" "it" {
  name          = "web"
  image_id      = "ami-12c6146b"
  instance_type = "t3.micro"
  block_device_mappings {
    device_name = "/dev/sdf"
    ebs {
      volume_size = 20
    }
  }
}
resource "aws_autoscaling_group" "it" {
  name                      = "web"
  min_size                  = 0
  max_size                  = 1
  wait_for_capacity_timeout = "0"
  vpc_zone_identifier       = [aws_subnet.it.id]
  launch_template {
    id = aws_launch_template.it.id
  }
}
resource "aws_s3_bucket" "it" {
  bucket = "awkward"
  tags   = { env = "prod" }
}
resource "aws_s3_bucket_server_side_encryption_configuration" "it" {
  bucket = aws_s3_bucket.it.id
  rule {
    apply_server_side_encryption_by_default {
      sse_algorithm     = "aws:kms"
      kms_master_key_id = "alias/awkward"
    }
  }
}
resource "aws_s3_bucket_cors_configuration" "it" {
  bucket = aws_s3_bucket.it.id
  cors_rule {
    allowed_methods = ["GET"]
    allowed_origins = ["*"]
  }
}
resource "aws_s3_bucket_website_configuration" "it" {
  bucket = aws_s3_bucket.it.id
  index_document {
    suffix = "index.html"
  }
  routing_rule {
    condition {
      key_prefix_equals = "docs/"
    }
    redirect {
      replace_key_prefix_with = "documents/"
    }
  }
}
resource "aws_ecr_repository" "it" {
  name = "app"
  image_scanning_configuration {
    scan_on_push = true
  }
}
`

// applyAwkwardResources has OpenTofu create them, and serves the same plugin.
func applyAwkwardResources(t *testing.T, plugins string) (*e2e.Setpoint, *moto, *tofu) {
	sp := e2e.Start(t)
	m := newMoto(sp)
	// Version 6 asks S3 Control for a bucket's tags, under a host name that starts with the account. So that has to go
	// to the emulator as to a proxy.
	endpoints := `{"s3control": "http://moto.test", ` + m.endpoints()[1:]
	o := newTofu(sp, toolPath(sp, plugins), fmt.Sprintf(`{"aws": {"region": "us-east-1", "access_key": "a", `+
		`"secret_key": "b", "s3_use_path_style": true, "max_retries": 2, "http_proxy": %q, "endpoints": [%s]}}`,
		m.viaURL, endpoints), "aws")
	// This is an archive without files.
	o.write("code.zip", "PK\x05\x06"+strings.Repeat("\x00", 18))
	o.write("main.tf", awkwardResources)
	o.run("apply", "-auto-approve", "-no-color", "-concise")
	startBridge(sp, []string{"--plugin", toolPath(sp, plugins)})
	config := m.config("region: us-east-1, maxRetries: 2, httpProxy: " + strconv.Quote(m.viaURL))
	sp.Apply(strings.Replace(config, m.endpoints(), endpoints, 1))
	return sp, m, o
}

// checkLeast replaces OpenTofu's configuration with the least one for each resource in its state, on which its plan
// must be empty. It returns those configurations by type.
func (o *tofu) checkLeast() map[string]gjson.Result {
	sp := o.sp
	listed, err := sp.Client.ListKinds(sp.T.Context(), &apiv1.ListKindsRequest{})
	sp.Must(err)
	kinds := map[string]string{}
	for _, k := range listed.GetKinds() {
		kinds[k.GetForeignType()] = k.GetKind() + "." + k.GetGroup()
	}
	configs := map[string]gjson.Result{}
	var blocks []string
	for _, r := range gjson.GetBytes(o.run("state", "pull"), "resources").Array() {
		typeName := r.Get("type").Str
		response, err := sp.Client.ConvertRecords(sp.T.Context(), &apiv1.ConvertRecordsRequest{
			Kind: kinds[typeName], ProviderConfig: "default",
			Records: []string{`{"findLeast": true, ` + r.Get("instances.0").Raw[1:]},
		})
		sp.Must(err)
		var imported exchange.Imported
		if result := response.GetResults()[0]; json.Unmarshal([]byte(result.GetDocument()), &imported) != nil {
			sp.T.Fatalf("%s: %s", typeName, result.GetError())
		}
		configs[typeName] = gjson.ParseBytes(imported.Least)
		blocks = append(blocks, fmt.Sprintf(`%q: {"it": %s}`, typeName, imported.Least))
	}
	o.write("main.tf", "")
	o.write("main.tf.json", `{"resource": {`+strings.Join(blocks, ",")+`}}`)
	o.run("plan", "-detailed-exitcode", "-refresh=false", "-no-color")
	return configs
}

// declared returns the names of the attributes that an object sets.
func declared(config gjson.Result) string {
	var names []string
	for name, v := range config.ForEach {
		if v.Type != gjson.Null && v.Raw != "[]" {
			names = append(names, name.Str)
		}
	}
	return strings.Join(names, " ")
}

func TestAWSLeastConfigurationsPlanAsUnchanged(t *testing.T) {
	sp, _, o := applyAwkwardResources(t, "aws/plugins")
	// Version 5 stores only a hash of the user data, so no configuration that is made from its state can keep that.
	o.write("main_override.tf.json",
		`{"resource": {"aws_instance": {"it": {"lifecycle": {"ignore_changes": ["user_data"]}}}}}`)
	configs := o.checkLeast()
	sp.Equal("the instance", declared(configs["aws_instance"]), "ami instance_type tags")
	sp.Equal("the function", declared(configs["aws_lambda_function"]),
		"environment filename function_name handler role runtime timeout")
	sp.Equal("the group", declared(configs["aws_security_group"]), "description name")
	sp.Equal("the launch template", declared(configs["aws_autoscaling_group"].Get("launch_template.0")), "id")
	sp.Equal("the index", declared(configs["aws_dynamodb_table"].Get("global_secondary_index.0")),
		"hash_key name projection_type")
	sp.Mentions(sp.RunFailing("", "discover", "bucket"), "the plugin aws 5.100.0 lists none of its types")
}

func TestAWSDiscover(t *testing.T) {
	sp, m, o := applyAwkwardResources(t, "aws6/plugins")
	configs := o.checkLeast()
	sp.Equal("the user data", configs["aws_instance"].Get("user_data").Str, "echo boot-secret")
	// The plugin computes the key, and an update of the rule would reset it.
	sp.Mentions(configs["aws_s3_bucket_server_side_encryption_configuration"].Raw, "alias/awkward")
	sp.Apply(aws("s3", "Bucket", "ours", "")+aws("ec2", "VPC", "ours", "forProvider: {cidrBlock: 10.6.0.0/16}"), "--wait")
	// Moto ignores the tags that version 6 sends with the create of a bucket.
	m.setTag("awkward", "prod")
	writes := len(m.written())
	var manifests string
	for kind, want := range map[string]string{
		"bucket": "env: prod", "vpc": "Name: main", "subnet": "vpcId: vpc-", "securitygroup": "web servers",
		"instance.ec2": "instanceType: t3.micro", "role.iam": "external-name: app", "lambdafunction": "timeout: 9",
		"ssmparameter": "name: /app/key", "cloudwatchloggroup": "retentionInDays: 7", "ecrrepository": "scanOnPush: true",
		"dynamodbtable": "PAY_PER_REQUEST", "rolepolicyattachment": "policy/read", "securitygroupingressrule": "fromPort: 0",
	} {
		found, warnings, err := sp.Try("", "discover", kind)
		if err != nil || warnings != "" || !strings.Contains(found, want) {
			t.Errorf("discover %s lacks %q (%v):\n%s%s", kind, want, err, warnings, found)
		}
		manifests += "---\n" + found
	}
	sp.Lacks("the manifests", manifests, "-secret", "- {}", "external-name: ours", idOf(sp, "vpc/ours")+"\n")
	for line := range strings.Lines(sp.PlanSteps(manifests)) {
		if words := strings.Fields(line); len(words) != 2 || words[0] != "none" {
			t.Errorf("the plan has the step %s", line)
		}
	}
	// The function and the parameter cannot be written until their code and their value are declared.
	for line := range strings.Lines(sp.PlanSteps(strings.ReplaceAll(manifests, "- Observe", "- '*'"))) {
		words := strings.Fields(line)
		if words[0] != e2e.Pick(words[1] == "work" || words[1] == "app-key", "blocked+adopt", "none+adopt") {
			t.Errorf("the plan of a takeover has the step %s", line)
		}
	}
	sp.Apply(manifests, "--wait")
	sp.Equal("what is left", sp.Run("discover", "vpc")+sp.Run("discover", "bucket"), "")
	sp.Equal("the writes", fmt.Sprint(m.written()[writes:]), "[]")
	sp.Mentions(sp.RunFailing("", "discover", "object"), "lists aws_s3_object only for a given bucket")
	sp.Mentions(sp.RunFailing("", "discover", "defaultvpc"), "has no list for aws_default_vpc")
	sp.Run("apply", "-f", "../../../examples/values.yaml", "--wait")
}
