package crossplane

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/zclconf/go-cty/cty"
	"gopkg.in/ini.v1"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
)

// configFields has the schema of each field of Crossplane's ProviderConfig that is honoured.
//
//go:embed config.json
var configFields string

// ExtendConfig lets the plugin's ProviderConfig be written with the names and the fields of Crossplane's.
func ExtendConfig(config *providerv1.Config) error {
	schema, err := jsondoc.ParseObject(config.GetSchema())
	if err != nil {
		return err
	}
	fields, err := jsondoc.ParseObject(configFields)
	if err != nil {
		return err
	}
	own, _ := schema["properties"].(map[string]any)
	maps.Copy(fields, own)
	schema["properties"] = fields
	config.Schema = jsondoc.Encode(schema)
	config.Spellings = &providerv1.Spellings{Names: []*providerv1.OtherName{
		{ApiVersion: clusterDomain + "/v1beta1", Kind: "ProviderConfig"},
		{ApiVersion: namespacedDomain + "/v1beta1", Kind: "ProviderConfig"},
		{ApiVersion: namespacedDomain + "/v1beta1", Kind: "ClusterProviderConfig", ClusterScoped: true},
	}}
	return nil
}

type config struct {
	Credentials struct {
		Source, Secret string
		WebIdentity    *webIdentity
	}
	AssumeRoleChain []struct {
		RoleARN, ExternalID string
		Tags                []struct{ Key, Value string }
		TransitiveTagKeys   []any
	}
	Endpoint struct {
		URL               struct{ Static string }
		Services          []string
		HostnameImmutable bool
	}
}

type webIdentity struct {
	RoleARN, RoleSessionName string
	TokenConfig              struct {
		Source, Secret string
		FS             struct{ Path string }
	}
}

// TranslateConfig replaces Crossplane's fields among the settings of a ProviderConfig with the plugin's own, whose
// schema is root. No error quotes a credential.
func TranslateConfig(root *tfschema.Node, settings map[string]any) error {
	given := map[string]any{}
	for _, name := range []string{"credentials", "assumeRoleChain", "endpoint"} {
		if settings[name] != nil {
			given[name] = settings[name]
			delete(settings, name)
		}
	}
	made := map[string]any{}
	if len(given) > 0 {
		var c config
		err := json.Unmarshal([]byte(jsondoc.Encode(given)), &c)
		if err = errors.Join(err, c.addCredentials(made), c.addEndpoints(root, made)); err != nil {
			return err
		}
		c.addRoles(made)
	}
	for name, value := range settings {
		if m := root.Member(name); m != nil && m.Field != name {
			delete(settings, name)
			made[m.Field] = value
			// The plugin has some switches as text.
			if on, isSwitch := value.(bool); isSwitch && m.Type == cty.String {
				made[m.Field] = strconv.FormatBool(on)
			}
		}
	}
	for _, field := range slices.Sorted(maps.Keys(made)) {
		if settings[field] != nil && jsondoc.Encode(settings[field]) != jsondoc.Encode(made[field]) {
			return fmt.Errorf("it has both %s and Crossplane's form of that setting; keep one", field)
		}
		settings[field] = made[field]
	}
	return nil
}

func (c *config) addCredentials(settings map[string]any) error {
	given := c.Credentials
	switch {
	case (given.Source == "Secret") != (given.Secret != ""):
		return errors.New("credentials needs both the source Secret and a secretRef whose value is not empty, or neither")
	case (given.Source == "WebIdentity") != (given.WebIdentity != nil):
		return errors.New("credentials needs both the source WebIdentity and webIdentity, or neither")
	case given.Source == "Secret":
		return addCredentialsFile(settings, given.Secret)
	case given.Source == "WebIdentity":
		return given.WebIdentity.addTo(settings)
	default:
		return nil
	}
}

func addCredentialsFile(settings map[string]any, text string) error {
	file, err := ini.LoadSources(ini.LoadOptions{Insensitive: true, IgnoreInlineComment: true}, []byte(text))
	if err == nil {
		profile := file.Section("default")
		setText(settings, "accessKey", profile.Key("aws_access_key_id").String())
		setText(settings, "secretKey", profile.Key("aws_secret_access_key").String())
		setText(settings, "token", profile.Key("aws_session_token").String())
	}
	if settings["accessKey"] == nil || settings["secretKey"] == nil {
		return errors.New("the value of credentials.secretRef must be an AWS credentials file " +
			"whose profile [default] has aws_access_key_id and aws_secret_access_key")
	}
	return nil
}

func (w *webIdentity) addTo(settings map[string]any) error {
	token := w.TokenConfig
	if (token.Source == "Secret") != (token.Secret != "") || (token.Source == "Filesystem") != (token.FS.Path != "") {
		return errors.New("tokenConfig needs the source Secret with a secretRef, or the source Filesystem with fs")
	}
	role := map[string]any{"roleArn": w.RoleARN}
	setText(role, "sessionName", w.RoleSessionName)
	setText(role, "webIdentityToken", token.Secret)
	setText(role, "webIdentityTokenFile", token.FS.Path)
	settings["assumeRoleWithWebIdentity"] = role
	return nil
}

func (c *config) addRoles(settings map[string]any) {
	var roles []any
	for _, given := range c.AssumeRoleChain {
		tags := map[string]any{}
		for _, tag := range given.Tags {
			tags[tag.Key] = tag.Value
		}
		role := map[string]any{"roleArn": given.RoleARN, "tags": tags}
		if given.TransitiveTagKeys != nil {
			role["transitiveTagKeys"] = given.TransitiveTagKeys
		}
		setText(role, "externalId", given.ExternalID)
		roles = append(roles, role)
	}
	if roles != nil {
		settings["assumeRole"] = roles
	}
}

// addEndpoints sends all services to the URL if none is listed, so that none reaches AWS by accident.
func (c *config) addEndpoints(root *tfschema.Node, settings map[string]any) error {
	block := root.Member("endpoints")
	if c.Endpoint.URL.Static == "" || block == nil {
		return nil
	}
	members := block.Element.Members
	if len(c.Endpoint.Services) > 0 {
		members = nil
	}
	for _, name := range c.Endpoint.Services {
		m := block.Element.Member(name)
		if m == nil {
			return fmt.Errorf("endpoint.services has %q, which is not a service that the plugin knows", name)
		}
		members = append(members, m)
	}
	endpoints := map[string]any{}
	for _, m := range members {
		endpoints[m.Field] = c.Endpoint.URL.Static
	}
	settings["endpoints"] = endpoints
	if c.Endpoint.HostnameImmutable {
		settings["s3UsePathStyle"] = true
	}
	return nil
}

func setText(object map[string]any, name, text string) {
	if text != "" {
		object[name] = text
	}
}
