// Command mux serves things from SDKv2 and probes from the plugin framework, together over protocol 6.
package main

import (
	"context"
	"log"

	"example.com/terraform-provider-things/framework"
	"example.com/terraform-provider-things/sdk"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server"
	"github.com/hashicorp/terraform-plugin-mux/tf5to6server"
	"github.com/hashicorp/terraform-plugin-mux/tf6muxserver"
)

func main() {
	ctx := context.Background()
	upgraded, err := tf5to6server.UpgradeServer(ctx, sdk.New(false).GRPCProvider)
	if err != nil {
		log.Fatal(err)
	}
	fromSDK := func() tfprotov6.ProviderServer { return upgraded }
	mux, err := tf6muxserver.NewMuxServer(ctx, fromSDK, providerserver.NewProtocol6(framework.New(false)))
	if err != nil {
		log.Fatal(err)
	}
	if err := tf6server.Serve("example.com/test/things", mux.ProviderServer); err != nil {
		log.Fatal(err)
	}
}
