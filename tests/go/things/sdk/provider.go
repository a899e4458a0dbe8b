// Package sdk is the test provider on SDKv2.
package sdk

import (
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"example.com/terraform-provider-things/api"
	"github.com/hashicorp/go-cty/cty"
	"github.com/hashicorp/terraform-plugin-sdk/v2/diag"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/validation"
)

// New returns the provider. Without probes, it leaves things_probe to the framework.
func New(hasProbes bool) *schema.Provider {
	provider := &schema.Provider{
		Schema: map[string]*schema.Schema{
			"endpoint":  {Type: schema.TypeString, Optional: true},
			"authority": {Type: schema.TypeString, Optional: true},
		},
		ResourcesMap:   map[string]*schema.Resource{"things_thing": thing(), "things_careless": careless()},
		DataSourcesMap: map[string]*schema.Resource{},
		ConfigureContextFunc: func(ctx context.Context, d *schema.ResourceData) (any, diag.Diagnostics) {
			client, err := api.Connect(ctx, d.Get("endpoint").(string), os.Getenv("THINGS_TOKEN"), d.Get("authority").(string))
			return client, diag.FromErr(err)
		},
	}
	if hasProbes {
		nothing := func(context.Context, *schema.ResourceData, any) diag.Diagnostics { return nil }
		provider.ResourcesMap["things_probe"] = &schema.Resource{
			Schema: probeSchema(true), CreateContext: probe, ReadContext: nothing, DeleteContext: nothing,
		}
		provider.DataSourcesMap["things_probe"] = &schema.Resource{Schema: probeSchema(false), ReadContext: probe}
	}
	return provider
}

func probeSchema(isResource bool) map[string]*schema.Schema {
	return map[string]*schema.Schema{
		"action":   {Type: schema.TypeString, Required: true, ForceNew: isResource},
		"argument": {Type: schema.TypeString, Optional: true, ForceNew: isResource},
		"result":   {Type: schema.TypeString, Computed: true},
	}
}

func probe(ctx context.Context, d *schema.ResourceData, client any) diag.Diagnostics {
	result, err := client.(*api.Client).Probe(ctx, d.Get("action").(string), d.Get("argument").(string))
	if err != nil {
		return diag.FromErr(err)
	}
	d.SetId("probe")
	return diag.FromErr(d.Set("result", result))
}

func thing() *schema.Resource {
	rule := &schema.Resource{Schema: map[string]*schema.Schema{"port": {Type: schema.TypeInt, Required: true}}}
	return &schema.Resource{
		SchemaVersion: 1,
		Schema: map[string]*schema.Schema{
			"name":        {Type: schema.TypeString, Required: true, ForceNew: true},
			"size":        {Type: schema.TypeInt, Optional: true, Default: 1, ValidateFunc: validation.IntAtLeast(1)},
			"tags":        {Type: schema.TypeMap, Optional: true, Elem: &schema.Schema{Type: schema.TypeString}},
			"rule":        {Type: schema.TypeList, Optional: true, MaxItems: 3, Elem: rule},
			"password_wo": {Type: schema.TypeString, Optional: true, WriteOnly: true},
		},
		StateUpgraders: []schema.StateUpgrader{{
			Type: cty.Object(map[string]cty.Type{"id": cty.String, "title": cty.String}),
			Upgrade: func(ctx context.Context, old map[string]any, meta any) (map[string]any, error) {
				err := meta.(*api.Client).Do(ctx, "GET", "/things/"+old["id"].(string), nil, nil)
				return map[string]any{"id": old["id"], "name": old["title"]}, err
			},
		}},
		Timeouts: &schema.ResourceTimeout{Create: schema.DefaultTimeout(time.Hour)},
		Importer: &schema.ResourceImporter{StateContext: schema.ImportStatePassthroughContext},
		CreateContext: func(ctx context.Context, d *schema.ResourceData, meta any) diag.Diagnostics {
			client := meta.(*api.Client)
			var created api.Thing
			if err := client.Do(ctx, "POST", "/things", expand(d), &created); err != nil {
				return diag.FromErr(err)
			}
			d.SetId(created.ID)
			return diag.FromErr(client.WaitUntilReady(ctx, created.ID))
		},
		ReadContext: readThing,
		UpdateContext: func(ctx context.Context, d *schema.ResourceData, meta any) diag.Diagnostics {
			d.Partial(true)
			if err := meta.(*api.Client).Do(ctx, "PUT", "/things/"+d.Id(), expand(d), nil); err != nil {
				return diag.FromErr(err)
			}
			d.Partial(false)
			return nil
		},
		DeleteContext: func(ctx context.Context, d *schema.ResourceData, meta any) diag.Diagnostics {
			return diag.FromErr(meta.(*api.Client).Delete(ctx, d.Id()))
		},
	}
}

func expand(d *schema.ResourceData) api.Thing {
	thing := api.Thing{Name: d.Get("name").(string), Size: int64(d.Get("size").(int)), Tags: map[string]string{}}
	for key, value := range d.Get("tags").(map[string]any) {
		thing.Tags[key] = value.(string)
	}
	for _, rule := range d.Get("rule").([]any) {
		thing.Ports = append(thing.Ports, int64(rule.(map[string]any)["port"].(int)))
	}
	if password := d.GetRawConfig().GetAttr("password_wo"); !password.IsNull() {
		thing.Password = password.AsString()
	}
	return thing
}

func readThing(ctx context.Context, d *schema.ResourceData, meta any) diag.Diagnostics {
	var thing api.Thing
	err := meta.(*api.Client).Do(ctx, "GET", "/things/"+d.Id(), nil, &thing)
	if errors.Is(err, api.ErrNotFound) {
		d.SetId("")
		return nil
	}
	if err != nil {
		return diag.FromErr(err)
	}
	var rules []map[string]any
	for _, port := range thing.Ports {
		rules = append(rules, map[string]any{"port": int(port)})
	}
	return diag.FromErr(errors.Join(
		d.Set("name", thing.Name), d.Set("size", int(thing.Size)), d.Set("tags", thing.Tags), d.Set("rule", rules),
	))
}

// careless has the habits of old providers. Its result differs from its plan, it takes any failure for absence, and
// its argument `route` is an attribute that users write as blocks.
func careless() *schema.Resource {
	route := &schema.Resource{Schema: map[string]*schema.Schema{
		"to":  {Type: schema.TypeString, Required: true},
		"via": {Type: schema.TypeString, Optional: true},
	}}
	return &schema.Resource{
		Schema: map[string]*schema.Schema{
			"name": {
				Type: schema.TypeString, Required: true, ForceNew: true,
				DiffSuppressFunc: func(_, old, new string, _ *schema.ResourceData) bool { return strings.EqualFold(old, new) },
			},
			"route": {Type: schema.TypeList, Optional: true, ForceNew: true, ConfigMode: schema.SchemaConfigModeAttr, Elem: route},
		},
		CreateContext: func(ctx context.Context, d *schema.ResourceData, meta any) diag.Diagnostics {
			var created api.Thing
			err := meta.(*api.Client).Do(ctx, "POST", "/things", api.Thing{Name: d.Get("name").(string)}, &created)
			d.SetId(created.ID)
			return diag.FromErr(errors.Join(err, d.Set("name", strings.ToUpper(created.Name))))
		},
		ReadContext: func(ctx context.Context, d *schema.ResourceData, meta any) diag.Diagnostics {
			ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
			defer cancel()
			if meta.(*api.Client).Do(ctx, "GET", "/things/"+d.Id(), nil, nil) != nil {
				d.SetId("")
			}
			return nil
		},
		DeleteContext: func(ctx context.Context, d *schema.ResourceData, meta any) diag.Diagnostics {
			_ = meta.(*api.Client).Delete(ctx, d.Id())
			return nil
		},
	}
}
