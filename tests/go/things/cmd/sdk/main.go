// Command sdk serves the test provider with SDKv2, over protocol 5.
package main

import (
	"example.com/terraform-provider-things/sdk"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"
	"github.com/hashicorp/terraform-plugin-sdk/v2/plugin"
)

func main() {
	plugin.Serve(&plugin.ServeOpts{ProviderFunc: func() *schema.Provider { return sdk.New(true) }})
}
