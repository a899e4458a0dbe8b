package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// replaceDirective marks a function in ../std that takes the place of the standard library's function of that name.
// The original stays, and Close becomes originalClose.
const replaceDirective = "//bulkhead:replace"

// patchStandardLibrary adds the files in std to the standard library, and returns the import paths of their packages.
func patchStandardLibrary(tool *goTool, files *overlay, runtimeDir string) ([]string, error) {
	stdDir := filepath.Join(runtimeDir, "std")
	// Bulkhead's own packages are linked, since the go command misses a standard package that is only in the overlay.
	if err := linkEntries(stdDir, filepath.Join(tool.root, "src")); err != nil {
		return nil, err
	}
	var added []string
	if err := walkFiles(stdDir, func(relativePath string) { added = append(added, relativePath) }); err != nil {
		return nil, err
	}
	var packages []string
	// replaced has the names of the functions that are replaced, by the import path of their package.
	replaced := map[string][]string{}
	for _, relativePath := range added {
		dir, name := filepath.Split(relativePath)
		source := filepath.Join(stdDir, relativePath)
		if !strings.HasPrefix(dir, "bulkhead") {
			files.Replace[filepath.Join(tool.root, "src", dir, "bulkhead_"+name)] = source
		}
		importPath := filepath.ToSlash(filepath.Clean(dir))
		if !slices.Contains(packages, importPath) {
			packages = append(packages, importPath)
		}
		functions, _, err := parseFunctions(source)
		if err != nil {
			return nil, err
		}
		for _, function := range functions {
			if hasReplaceDirective(function) {
				replaced[importPath] = append(replaced[importPath], qualifiedName(function))
			}
		}
	}
	return packages, renameOriginals(tool, files, replaced)
}

// renameOriginals renames each of the standard library's functions that is replaced, and fails if one is missing.
func renameOriginals(tool *goTool, files *overlay, replaced map[string][]string) error {
	type goPackage struct {
		ImportPath, Dir string
		GoFiles         []string
	}
	arguments := []string{"list", "-json=ImportPath,Dir,GoFiles"}
	for importPath := range replaced {
		arguments = append(arguments, importPath)
	}
	// The standard library is listed from outside the module, whose dependencies may not have been downloaded yet.
	outside := *tool
	outside.moduleDir = filepath.Join(tool.root, "src")
	packages, err := query[goPackage](&outside, arguments...)
	if err != nil {
		return err
	}
	for _, found := range packages {
		missing := replaced[found.ImportPath]
		for _, name := range found.GoFiles {
			if missing, err = renameInFile(files, filepath.Join(found.Dir, name), missing); err != nil {
				return err
			}
		}
		if len(missing) > 0 {
			return &problem{
				Summary: fmt.Sprintf("Bulkhead cannot build with %s, whose package %s has no function %s", tool.version, found.ImportPath, missing[0]),
				Hint:    "upgrade Bulkhead, or build with Go 1.26",
			}
		}
	}
	return nil
}

// renameInFile renames those functions of a file that are in names, and returns the other names.
func renameInFile(files *overlay, path string, names []string) ([]string, error) {
	if len(names) == 0 {
		return nil, nil
	}
	functions, text, err := parseFunctions(path)
	if err != nil {
		return nil, err
	}
	count := len(names)
	// Going backwards keeps the earlier offsets right. No line moves, so stack traces stay right too.
	slices.Reverse(functions)
	for _, function := range functions {
		if index := slices.Index(names, qualifiedName(function)); index >= 0 {
			names = slices.Delete(names, index, index+1)
			offset := int(function.Name.Pos()) - 1
			text = slices.Replace(text, offset, offset+1, []byte("original"+strings.ToUpper(function.Name.Name[:1]))...)
		}
	}
	if len(names) == count {
		return names, nil
	}
	return names, files.addText(path, text)
}

// parseFunctions returns the functions that a file declares, and its text. A position is an offset plus one.
func parseFunctions(path string) ([]*ast.FuncDecl, []byte, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, nil, err
	}
	file, err := parser.ParseFile(token.NewFileSet(), path, text, parser.ParseComments|parser.SkipObjectResolution)
	if err != nil {
		return nil, nil, err
	}
	var functions []*ast.FuncDecl
	for _, declaration := range file.Decls {
		if function, ok := declaration.(*ast.FuncDecl); ok {
			functions = append(functions, function)
		}
	}
	return functions, text, nil
}

func hasReplaceDirective(function *ast.FuncDecl) bool {
	isDirective := func(comment *ast.Comment) bool { return comment.Text == replaceDirective }
	return function.Doc != nil && slices.ContainsFunc(function.Doc.List, isDirective)
}

// qualifiedName returns a name such as "Close" or "(*Mutex).Lock".
func qualifiedName(function *ast.FuncDecl) string {
	if function.Recv == nil {
		return function.Name.Name
	}
	return "(" + types.ExprString(function.Recv.List[0].Type) + ")." + function.Name.Name
}
