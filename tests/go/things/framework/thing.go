package framework

import (
	"context"
	"encoding/json"
	"errors"

	"example.com/terraform-provider-things/api"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/int64default"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

type thingResource struct{ provider *thingsProvider }

type thingModel struct {
	ID       types.String      `tfsdk:"id"`
	Name     string            `tfsdk:"name"`
	Size     int64             `tfsdk:"size"`
	Tags     map[string]string `tfsdk:"tags"`
	Rules    []ruleModel       `tfsdk:"rule"`
	Password *string           `tfsdk:"password_wo"`
	Owner    *ownerModel       `tfsdk:"owner"`
	Extra    types.Dynamic     `tfsdk:"extra"`
	Timeouts *timeoutsModel    `tfsdk:"timeouts"`
}

type ruleModel struct {
	Port int64 `tfsdk:"port"`
}

type ownerModel struct {
	Team  string `tfsdk:"team"`
	Level int64  `tfsdk:"level"`
}

type timeoutsModel struct {
	Create *string `tfsdk:"create"`
}

func (thingResource) Metadata(_ context.Context, _ resource.MetadataRequest, response *resource.MetadataResponse) {
	response.TypeName = "things_thing"
}

func (thingResource) Schema(_ context.Context, _ resource.SchemaRequest, response *resource.SchemaResponse) {
	oneByDefault := schema.Int64Attribute{Optional: true, Computed: true, Default: int64default.StaticInt64(1)}
	response.Schema = schema.Schema{
		Version: 1,
		Attributes: map[string]schema.Attribute{
			"id":          schema.StringAttribute{Computed: true, PlanModifiers: []planmodifier.String{stringplanmodifier.UseStateForUnknown()}},
			"name":        schema.StringAttribute{Required: true, PlanModifiers: replaces},
			"size":        oneByDefault,
			"tags":        schema.MapAttribute{Optional: true, ElementType: types.StringType},
			"password_wo": schema.StringAttribute{Optional: true, WriteOnly: true},
			"extra":       schema.DynamicAttribute{Optional: true},
			"owner": schema.SingleNestedAttribute{Optional: true, Attributes: map[string]schema.Attribute{
				"team": schema.StringAttribute{Required: true}, "level": oneByDefault,
			}},
		},
		Blocks: map[string]schema.Block{
			"rule": schema.ListNestedBlock{NestedObject: schema.NestedBlockObject{
				Attributes: map[string]schema.Attribute{"port": schema.Int64Attribute{Required: true}},
			}},
			"timeouts": schema.SingleNestedBlock{Attributes: map[string]schema.Attribute{"create": schema.StringAttribute{Optional: true}}},
		},
	}
}

// ModifyPlan refuses to delete a thing that is called "protected", and warns about one that is called "missed".
func (thingResource) ModifyPlan(ctx context.Context, request resource.ModifyPlanRequest, response *resource.ModifyPlanResponse) {
	var name string
	if !request.Plan.Raw.IsNull() || request.State.GetAttribute(ctx, path.Root("name"), &name).HasError() {
		return
	}
	switch name {
	case "protected":
		response.Diagnostics.AddError("This thing is protected", "")
	case "missed":
		response.Diagnostics.AddWarning("This thing will be missed", "")
	}
}

func (model thingModel) expand() api.Thing {
	thing := api.Thing{Name: model.Name, Size: model.Size, Tags: model.Tags}
	for _, rule := range model.Rules {
		thing.Ports = append(thing.Ports, rule.Port)
	}
	if model.Password != nil {
		thing.Password = *model.Password
	}
	return thing
}

func (r thingResource) Create(ctx context.Context, request resource.CreateRequest, response *resource.CreateResponse) {
	var model thingModel
	response.Diagnostics.Append(request.Plan.Get(ctx, &model)...)
	response.Diagnostics.Append(request.Config.GetAttribute(ctx, path.Root("password_wo"), &model.Password)...)
	var created api.Thing
	if report(&response.Diagnostics, r.provider.client.Do(ctx, "POST", "/things", model.expand(), &created)) {
		return
	}
	model.ID = types.StringValue(created.ID)
	response.Diagnostics.Append(response.State.Set(ctx, model)...)
	response.Diagnostics.Append(response.Private.SetKey(ctx, "origin", []byte(`"created"`))...)
	report(&response.Diagnostics, r.provider.client.WaitUntilReady(ctx, created.ID))
}

func (r thingResource) Read(ctx context.Context, request resource.ReadRequest, response *resource.ReadResponse) {
	var id string
	response.Diagnostics.Append(request.State.GetAttribute(ctx, path.Root("id"), &id)...)
	var thing api.Thing
	err := r.provider.client.Do(ctx, "GET", "/things/"+id, nil, &thing)
	if errors.Is(err, api.ErrNotFound) {
		response.State.RemoveResource(ctx)
		return
	}
	if report(&response.Diagnostics, err) {
		return
	}
	rules := []ruleModel{}
	for _, port := range thing.Ports {
		rules = append(rules, ruleModel{port})
	}
	for name, value := range map[string]any{"name": thing.Name, "size": thing.Size, "tags": thing.Tags, "rule": rules} {
		response.Diagnostics.Append(response.State.SetAttribute(ctx, path.Root(name), value)...)
	}
}

// Update shows the server the private state, in the query.
func (r thingResource) Update(ctx context.Context, request resource.UpdateRequest, response *resource.UpdateResponse) {
	var model thingModel
	response.Diagnostics.Append(request.Plan.Get(ctx, &model)...)
	origin, _ := request.Private.GetKey(ctx, "origin")
	target := "/things/" + model.ID.ValueString()
	if string(origin) == `"created"` {
		target += "?origin=created"
	}
	if !report(&response.Diagnostics, r.provider.client.Do(ctx, "PUT", target, model.expand(), nil)) {
		response.Diagnostics.Append(response.State.Set(ctx, model)...)
	}
}

func (r thingResource) Delete(ctx context.Context, request resource.DeleteRequest, response *resource.DeleteResponse) {
	var id string
	response.Diagnostics.Append(request.State.GetAttribute(ctx, path.Root("id"), &id)...)
	report(&response.Diagnostics, r.provider.client.Delete(ctx, id))
}

func (thingResource) ImportState(ctx context.Context, request resource.ImportStateRequest, response *resource.ImportStateResponse) {
	resource.ImportStatePassthroughID(ctx, path.Root("id"), request, response)
}

func (thingResource) UpgradeState(context.Context) map[int64]resource.StateUpgrader {
	upgrade := func(ctx context.Context, request resource.UpgradeStateRequest, response *resource.UpgradeStateResponse) {
		var old struct{ ID, Title string }
		if !report(&response.Diagnostics, json.Unmarshal(request.RawState.JSON, &old)) {
			model := thingModel{ID: types.StringValue(old.ID), Name: old.Title, Rules: []ruleModel{}}
			response.Diagnostics.Append(response.State.Set(ctx, model)...)
		}
	}
	return map[int64]resource.StateUpgrader{0: {StateUpgrader: upgrade}}
}
