package framework

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	dataschema "github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

var replaces = []planmodifier.String{stringplanmodifier.RequiresReplace()}

// report adds err to diagnostics as the framework's users do, in the detail, and returns whether there was one.
func report(diagnostics *diag.Diagnostics, err error) bool {
	if err != nil {
		diagnostics.AddError("Client Error", err.Error())
	}
	return err != nil
}

func (p *thingsProvider) probe(ctx context.Context, config tfsdk.Config, state *tfsdk.State) diag.Diagnostics {
	var model struct {
		Action   types.String `tfsdk:"action"`
		Argument types.String `tfsdk:"argument"`
		Result   types.String `tfsdk:"result"`
	}
	diagnostics := config.Get(ctx, &model)
	result, err := p.client.Probe(ctx, model.Action.ValueString(), model.Argument.ValueString())
	if report(&diagnostics, err) {
		return diagnostics
	}
	model.Result = types.StringValue(result)
	// This action breaks the rule that a result must match its plan.
	if model.Argument.ValueString() == "stray" {
		model.Argument = types.StringValue("strayed")
	}
	return state.Set(ctx, model)
}

type probeSource struct{ provider *thingsProvider }

func (probeSource) Metadata(_ context.Context, _ datasource.MetadataRequest, response *datasource.MetadataResponse) {
	response.TypeName = "things_probe"
}

func (probeSource) Schema(_ context.Context, _ datasource.SchemaRequest, response *datasource.SchemaResponse) {
	response.Schema.Attributes = map[string]dataschema.Attribute{
		"action":   dataschema.StringAttribute{Required: true},
		"argument": dataschema.StringAttribute{Optional: true},
		"result":   dataschema.StringAttribute{Computed: true},
	}
}

func (source probeSource) Read(ctx context.Context, request datasource.ReadRequest, response *datasource.ReadResponse) {
	response.Diagnostics = source.provider.probe(ctx, request.Config, &response.State)
}

type probeResource struct{ provider *thingsProvider }

func (probeResource) Metadata(_ context.Context, _ resource.MetadataRequest, response *resource.MetadataResponse) {
	response.TypeName = "things_probe"
}

func (probeResource) Schema(_ context.Context, _ resource.SchemaRequest, response *resource.SchemaResponse) {
	response.Schema.Attributes = map[string]schema.Attribute{
		"action":   schema.StringAttribute{Required: true, PlanModifiers: replaces},
		"argument": schema.StringAttribute{Optional: true, PlanModifiers: replaces},
		"result":   schema.StringAttribute{Computed: true},
	}
}

func (r probeResource) Create(ctx context.Context, request resource.CreateRequest, response *resource.CreateResponse) {
	response.Diagnostics = r.provider.probe(ctx, request.Config, &response.State)
}

func (probeResource) Read(context.Context, resource.ReadRequest, *resource.ReadResponse)       {}
func (probeResource) Update(context.Context, resource.UpdateRequest, *resource.UpdateResponse) {}
func (probeResource) Delete(context.Context, resource.DeleteRequest, *resource.DeleteResponse) {}
