// Package framework is the test provider on the plugin framework.
package framework

import (
	"context"
	"os"

	"example.com/terraform-provider-things/api"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

type thingsProvider struct {
	hasThings bool
	client    *api.Client
}

// New returns the provider. Without things, it leaves things_thing and logging in to SDKv2.
func New(hasThings bool) provider.Provider {
	return &thingsProvider{hasThings: hasThings}
}

func (p *thingsProvider) Metadata(_ context.Context, _ provider.MetadataRequest, response *provider.MetadataResponse) {
	response.TypeName = "things"
}

func (p *thingsProvider) Schema(_ context.Context, _ provider.SchemaRequest, response *provider.SchemaResponse) {
	response.Schema.Attributes = map[string]schema.Attribute{
		"endpoint":  schema.StringAttribute{Optional: true},
		"authority": schema.StringAttribute{Optional: true},
	}
}

func (p *thingsProvider) Configure(ctx context.Context, request provider.ConfigureRequest, response *provider.ConfigureResponse) {
	var config struct {
		Endpoint  types.String `tfsdk:"endpoint"`
		Authority types.String `tfsdk:"authority"`
	}
	response.Diagnostics.Append(request.Config.Get(ctx, &config)...)
	var token string
	if p.hasThings {
		token = os.Getenv("THINGS_TOKEN")
	}
	client, err := api.Connect(ctx, config.Endpoint.ValueString(), token, config.Authority.ValueString())
	report(&response.Diagnostics, err)
	p.client = client
}

func (p *thingsProvider) Resources(context.Context) []func() resource.Resource {
	resources := []func() resource.Resource{func() resource.Resource { return probeResource{p} }}
	if p.hasThings {
		resources = append(resources, func() resource.Resource { return thingResource{p} })
	}
	return resources
}

func (p *thingsProvider) DataSources(context.Context) []func() datasource.DataSource {
	return []func() datasource.DataSource{func() datasource.DataSource { return probeSource{p} }}
}
