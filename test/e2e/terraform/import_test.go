package terraform_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/setpoint/setpoint/test/e2e"
)

// yardModule is the configuration that yardState is the result of.
const yardModule = `
variable "password" { sensitive = true }
variable "api_token" {}
variable "endpoint" { sensitive = true }
provider "yard" { endpoint = var.endpoint }

resource "yard_crate" "base" {
  name       = "base"
  material   = "oak"
  password   = var.password
  note       = "token ${var.api_token}"
  passphrase = ephemeral.vault_secret.phrase.value
  lifecycle { prevent_destroy = true }
}

resource "yard_crate" "part" {
  for_each = toset(["Left Side"])
  name     = yard_crate.base.edition == 1 && yard_crate.base.material == "oak" ? "left" : null
  material = yard_crate.base.material
  note     = "on ${yard_crate.base.id}, ${lower(each.key)}"
  tags     = { key = "key=${yard_crate.base.master_key}", owner = "ann" }
  dynamic "slot" {
    for_each = try(yamldecode("[a]"), [])
    content { slot_name = slot.value }
  }
  provisioner "local-exec" { command = "true" }
  lifecycle { ignore_changes = [tags["owner"]] }
}
`

const (
	basePassword = "the-base-password"
	baseKey      = "key-of-the-base-crate"
)

// yardState puts two crates in a yard, and returns the state that Terraform would have for them.
func yardState(y *yard) string {
	y.put("base.json", fmt.Sprintf(`{"Name": "base", "Material": "oak", "MaxWeight": 10, "Edition": 1, "Password": %q,
		"MasterKey": %q}`, basePassword, baseKey))
	tags := fmt.Sprintf(`{"key": "key=%s", "owner": "ann"}`, baseKey)
	y.put("left.json", `{"Name": "left", "Material": "oak", "MaxWeight": 10, "Edition": 1, "Note": "on base, left side",
		"Tags": `+tags+`, "Slots": [{"SlotName": "a"}], "MasterKey": "key-of-the-left-crate"}`)
	// The plugin cannot read a crate without this.
	private := base64.StdEncoding.EncodeToString([]byte(`{"receipt": "dHJ1ZQ=="}`))
	crate := func(name, instance, attributes string) string {
		return fmt.Sprintf(`{"mode": "managed", "type": "yard_crate", "name": %q,
			"provider": "provider[\"example.com/test/yard\"]", "instances": [{%s "schema_version": 0, "private": %q,
			"attributes": {"material": "oak", "max_weight": 10, "edition": 1, %s}}]}`, name, instance, private, attributes)
	}
	return `{"version": 4, "lineage": "6f1d2c3a-0000-4000-8000-000000000001", "resources": [` +
		crate("base", "", fmt.Sprintf(`"id": "base", "name": "base", "slot": [], "password": %q, "master_key": %q`,
			basePassword, baseKey)) + "," +
		crate("part", `"index_key": "Left Side", "dependencies": ["yard_crate.base"],`,
			`"id": "left", "name": "left", "note": "on base, left side", "slot": [{"slot_name": "a"}], `+
				`"master_key": "key-of-the-left-crate", "tags": `+tags) + `]}`
}

// folderText returns all that the files of a folder say.
func folderText(sp *e2e.Setpoint, dir string) (text string) {
	sp.T.Helper()
	entries, err := os.ReadDir(dir)
	sp.Must(err)
	for _, entry := range entries {
		content, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		sp.Must(err)
		text += string(content)
	}
	return text
}

// expectEmptyPlan fails if applying the manifests in a folder would change an external resource.
func expectEmptyPlan(sp *e2e.Setpoint, dir string) {
	sp.T.Helper()
	steps := gjson.Get(sp.Run("plan", "-f", dir, "-o", "json"), "steps").Array()
	if len(steps) == 0 {
		sp.T.Error("the plan has no steps")
	}
	for _, step := range steps {
		if step.Get("action").Str != "none" {
			sp.T.Errorf("the plan has the step %s", step.Raw)
		}
	}
}

func TestATerraformStateIsTakenOverAndHandedBack(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t, "SETPOINT_POLL=300ms")
	startYard(sp, "", nil)
	y := &yard{sp, "default", t.TempDir()}
	state, module, out := yardState(y), t.TempDir(), t.TempDir()
	// Terraform does not know that this one is sensitive.
	const token = "the-api-token"
	state = strings.Replace(state, `"id": "base",`, `"id": "base", "note": "token `+token+`",`, 1)
	y.set("base", "Note", `"token `+token+`"`)
	sp.Must(os.WriteFile(filepath.Join(module, "main.tf"), []byte(yardModule), 0o600))
	importIt := func(flags ...string) string {
		return sp.RunWithInput(state, append([]string{
			"import", "terraform", "--state", "-", "--config", module, "--out", out,
			"--var", "password=" + basePassword, "--var", "endpoint=" + y.dir, "--var", "api_token=" + token,
		}, flags...)...)
	}

	sp.Mentions(importIt("--timeout=0"), "2 resources are observed")
	written := folderText(sp, out)
	sp.Lacks("the files", written, basePassword, baseKey, token, y.dir)
	sp.Mentions(written, "passphrase is write-only", "base.yard-crate.supplied",
		"provisioner local-exec is not carried over", "from = yard_crate.part")
	const part = "crate/part-left-side"
	sp.Equal("the spec", sp.Get(part).GetSpec(), `{"forProvider":{`+
		`"material":{"$from":"crate/base","path":"status.atProvider.material"},"name":"left",`+
		`"note":{"$join":["on ",{"$from":"crate/base","path":"status.atProvider.id"},", left side"]},`+
		`"slot":[{"slotName":"a"}],"tags":{`+
		`"key":{"$join":["key=",{"$from":"secret/base.yard-crate.connection","key":"masterKey"}]},"owner":"ann"}},`+
		`"ifMissing":"Recreate","ignoreFields":["tags.owner"],"managementPolicies":["Observe"]}`)
	sp.Equal("the address", sp.Get(part).GetMetadata().GetAnnotations()["terraform.setpoint.dev/address"],
		`yard_crate.part["Left Side"]`)
	sp.Equal("the policy for prevent_destroy", sp.Field("crate/base", ".spec.deletionPolicy"), "Orphan")

	sp.Apply("{apiVersion: v1, kind: Secret, metadata: {name: base.yard-crate.supplied}, " +
		"stringData: {passphrase: the-passphrase}}")
	uid := sp.UID(part)
	importIt()
	sp.Equal("the UID after a second import", sp.UID(part), uid)
	expectEmptyPlan(sp, out)
	sp.Run("apply", "-f", out, "--wait")
	sp.AwaitPolls(2)
	sp.Equal("the writes of the takeover", y.writes(), "0 created, 0 updated, 0 deleted")
	sp.Mentions(importIt(), "0 resources are observed, and 2 were taken over before")

	// Another state's credentials may lead to another account.
	other := &yard{sp, "terraform", t.TempDir()}
	sp.RunWithInput(strings.Replace(yardState(other), "6f1d2c3a", "77777777", 1), "import", "terraform", "--state", "-",
		"--config", module, "--var", "endpoint="+other.dir, "--out", t.TempDir(), "--timeout=0")
	sp.Equal("the other state's setting", sp.Get("secret/terraform.yard.credentials").GetStringData()["endpoint"],
		other.dir)

	y.set("left", "Note", `"by hand"`)
	sp.Eventually("the note", `"on base, left side"`, y.has("left", "Note"))
	sp.Run("wait", "--for=condition=UpToDate", part)
	neverShows(sp, basePassword, baseKey)

	back := t.TempDir()
	viewer := strings.TrimSpace(sp.Run("token", "create", "--role", "viewer"))
	sp.Mentions(sp.RunFailing("", "export", "terraform", "--out", back, "--token", viewer), "viewer")
	sp.Equal("the files after a refusal", folderText(sp, back), "")
	sp.Mentions(sp.Run("export", "terraform", "--out", back), "2 resources are exported")
	sp.Mentions(sp.Run("audit"), "exported")
	config, err := os.ReadFile(filepath.Join(back, "main.tf.json"))
	sp.Must(err)
	sp.Lacks("the configuration", string(config), basePassword, baseKey, "the-passphrase")
	sp.Mentions(string(config), "prevent_destroy", "depends_on")
	exported, err := os.ReadFile(filepath.Join(back, "terraform.tfstate"))
	sp.Must(err)
	base := gjson.GetBytes(exported, `resources.#(name=="base").instances.0`)
	sp.Equal("the exported password", base.Get("attributes.password").Str, basePassword)
	var private []byte
	sp.Must(json.Unmarshal([]byte(base.Get("private").Raw), &private))
	sp.Mentions(string(private), "receipt")
	sp.Equal("the marked paths", base.Get("sensitive_attributes.#.0.value|@ugly").Raw,
		`["note","passphrase","password"]`)
	sp.Mentions(sp.RunFailing("", "export", "terraform", "--out", back), "exists already")
}

func TestAnImportThatCannotWorkStoresNothing(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t)
	startYard(sp, "", nil)
	y := newYard(sp, "default")
	state, out := yardState(y), t.TempDir()
	// Terraform does not mark a copy of a password that has come from an ordinary variable.
	state = strings.Replace(state, "on base, left side", "login "+basePassword, 1)
	y.set("left", "Note", `"login `+basePassword+`"`)
	command := []string{"import", "terraform", "--state", "-", "--out", out}
	editor := strings.TrimSpace(sp.Run("token", "create", "--role", "editor"))
	sp.Apply(e2e.Manifest("setpoint.dev/v1", "Policy", "crates",
		`rules: [{action: Deny, when: 'object.kind == "Crate"', message: no crates}]`))
	sp.Mentions(sp.RunFailing(state, command...), "policy/crates denies it: no crates")
	sp.Equal("whether a crate is stored", fmt.Sprint(sp.Exists("crate/base")), "false")
	sp.Run("delete", "policy/crates")
	revision := sp.Revision()
	for want, text := range map[string]string{
		"damaged or cut off":             state[:len(state)-5],
		"newer than":                     strings.Replace(state, `"version": 4`, `"version": 5`, 1),
		"no registered plugin serves":    strings.Replace(state, "yard_crate", "dock_crane", 1),
		"version 7 of the schema":        strings.Replace(state, `"schema_version": 0`, `"schema_version": 7`, 1),
		"the state has no resources to ": `{"version": 4}`,
	} {
		sp.Mentions(sp.RunFailing(text, command...), want)
	}
	sp.Mentions(sp.RunFailing(state, append(command, "--token", editor)...), "adopt")
	sp.Equal("the revision", sp.Revision(), revision)
	sp.Equal("the files", folderText(sp, out), "")

	// Without a configuration, it declares the least that leaves the crates as they are.
	state = strings.Replace(state, `"instances": [`, `"instances": [{"deposed": "0a1b2c3d", "attributes": {}}, `, 1)
	sp.RunWithInput(strings.Replace(state, `"id": "base",`, `"id": "base", "lining": "felt",`, 1), command...)
	sp.Mentions(folderText(sp, out), "yard_crate.base: lining is not carried over",
		"deposed object 0a1b2c3d", "from = yard_crate.base")
	sp.Equal("the declared fields", gjson.Get(sp.Get("crate/base").GetSpec(), "forProvider.@keys").Raw,
		`["material","name","password"]`)
	sp.Lacks("the files", folderText(sp, out), basePassword, baseKey)
	expectEmptyPlan(sp, out)
	sp.Run("apply", "-f", out, "--wait")
	sp.Equal("the writes of the takeover", y.writes(), "0 created, 0 updated, 0 deleted")
}

func TestARepeatedImportFollowsTheStateAndLosesNoManifest(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t)
	startYard(sp, "", nil)
	state, out := yardState(newYard(sp, "default")), t.TempDir()
	command := []string{"import", "terraform", "--state", "-", "--out", out, "--timeout=0"}
	withoutPart := `{"version": 4, "lineage": "` + gjson.Get(state, "lineage").Str + `", "resources": [` +
		gjson.Get(state, "resources.0").Raw + `]}`

	// A manifest that a person has to complete does not keep the others from being imported.
	sp.RunWithInput(strings.Replace(state, `"material": "oak"`, `"material": "air"`, 1), command...)
	sp.Mentions(folderText(sp, out), "complete its manifest", "nothing can be made of air")
	sp.Run("delete", "crate/part-left-side", "--abandon")

	sp.RunWithInput(strings.Replace(state, `"name": "part"`, `"module": "module.old", "name": "part"`, 1), command...)
	sp.Mentions(sp.RunFailing(strings.Replace(state, "6f1d2c3a", "77777777", 1), command...), "another state")
	sp.RunWithInput(withoutPart, command...)
	sp.Mentions(folderText(sp, out), "its observer crate/old-part-left-side is still stored")
	sp.Lacks("the files", folderText(sp, out), "name: old-part-left-side")

	sp.RunWithInput(state, command...)
	sp.Mentions(folderText(sp, out), "name: old-part-left-side", `address: yard_crate.part["Left Side"]`)
	sp.Run("apply", "-f", out)
	sp.RunWithInput(withoutPart, command...)
	sp.Mentions(folderText(sp, out), "name: old-part-left-side", "main.yaml.new")
}

func TestATakeoverInTheWrongPlaceCreatesNothing(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t)
	startYard(sp, "", nil)
	elsewhere, module, out := &yard{sp, "default", t.TempDir()}, t.TempDir(), t.TempDir()
	text := fmt.Sprintf(`provider "yard" { endpoint = %q }`, elsewhere.dir) + `
		resource "yard_crate" "base" { material = "oak" }`
	sp.Must(os.WriteFile(filepath.Join(module, "main.tf"), []byte(text), 0o600))
	sp.RunWithInput(yardState(&yard{sp: sp, dir: t.TempDir()}),
		"import", "terraform", "--state", "-", "--config", module, "--out", out, "--timeout=0")
	sp.Mentions(folderText(sp, out), "ifMissing: Recreate")
	sp.Run("apply", "-f", out)
	sp.AwaitSynced("crate/base", "Missing")
	sp.Equal("the crates", elsewhere.ids(), "")
	sp.Run("resolve", "crate/base", "--create")
	sp.Run("wait", "--for=condition=Ready", "crate/base")
}
