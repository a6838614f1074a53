// Usenames prints a program that uses every exported name of the packages that it is given, with its
// type. Run in a release and compiled against today's code, it sees what apidiff does not: the fields
// and methods of a type that has moved behind an alias.
package main

import (
	"bytes"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"log"
	"os"
	"os/exec"
	"strings"
)

func main() {
	load := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		file, err := exec.Command("go", "list", "-export", "-f", "{{.Export}}", path).Output()
		if err != nil {
			return nil, fmt.Errorf("go list %s: %w", path, err)
		}
		return os.Open(strings.TrimSpace(string(file)))
	})
	p := program{imports: map[string]string{}}
	for _, path := range os.Args[1:] {
		pkg, err := load.Import(path)
		if err != nil {
			log.Fatal(err)
		}
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				p.use(object)
			}
		}
	}
	fmt.Println("package main")
	for path, name := range p.imports {
		fmt.Printf("import %s %q\n", name, path)
	}
	fmt.Printf("%sfunc main() {}\n", &p.body)
}

type program struct {
	imports map[string]string
	body    bytes.Buffer
}

func (p *program) qualify(pkg *types.Package) string {
	p.imports[pkg.Path()] = pkg.Name()
	return pkg.Name()
}

func (p *program) declare(t types.Type, value string) {
	fmt.Fprintf(&p.body, "var _ %s = %s\n", types.TypeString(t, p.qualify), value)
}

func (p *program) use(object types.Object) {
	name := p.qualify(object.Pkg()) + "." + object.Name()
	switch object := object.(type) {
	case *types.Const:
		// A changed value makes the second key a duplicate.
		fmt.Fprintf(&p.body, "var _ = map[bool]int{false: 0, %s == %s: 1}\n", name, object.Val().ExactString())
		p.declare(types.Default(object.Type()), name)
	case *types.TypeName:
		p.useType(name, object.Type())
	default:
		// A generic function cannot be aliased, so apidiff sees all of it.
		if signature, ok := object.Type().(*types.Signature); !ok || signature.TypeParams() == nil {
			p.declare(object.Type(), name)
		}
	}
}

func (p *program) useType(name string, t types.Type) {
	if types.Comparable(t) {
		fmt.Fprintf(&p.body, "var _ map[%s]bool\n", name)
	}
	switch under := t.Underlying().(type) {
	case *types.Struct:
		for field := range under.Fields() {
			if field.Exported() {
				p.declare(types.NewPointer(field.Type()), "&new("+name+")."+field.Name())
			}
		}
	case *types.Interface:
		p.declare(under, name+"(nil)")
		p.declare(t, types.TypeString(under, p.qualify)+"(nil)")
		return
	default:
		p.declare(t, name+"(*new("+types.TypeString(under, p.qualify)+"))")
	}
	for method := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		if method.Obj().Exported() {
			p.declare(method.Type(), "new("+name+")."+method.Obj().Name())
		}
	}
}
