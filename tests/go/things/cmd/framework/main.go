// Command framework serves the test provider with the plugin framework, over protocol 6.
package main

import (
	"context"
	"flag"
	"log"

	"example.com/terraform-provider-things/framework"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
)

func main() {
	debug := flag.Bool("debug", false, "wait for a debugger")
	flag.Parse()
	options := providerserver.ServeOpts{Address: "example.com/test/things", Debug: *debug}
	if err := providerserver.Serve(context.Background(), func() provider.Provider { return framework.New(true) }, options); err != nil {
		log.Fatal(err)
	}
}
