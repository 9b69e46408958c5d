package luavm

import (
	"errors"
	"fmt"
	"reflect"
	"sync"

	lua "github.com/yuin/gopher-lua"
)

// CheckLayout returns an error unless the structs in internals.go match those of the gopher-lua that was linked.
// Go links the highest version that any module asks for, so a program that embeds edge may have another one.
// No VM may be made then, since it would corrupt memory; a configuration without Lua still works.
func CheckLayout() error { return checkLayoutOnce() }

var checkLayoutOnce = sync.OnceValue(func() error {
	if err := compareMirrors(); err != nil {
		return fmt.Errorf("to run Lua, edge must be built with gopher-lua v1.1.2: %w", err)
	}
	return nil
})

func compareMirrors() error {
	// This comes first, because it confirms the fields through which the other types are found.
	if err := compareLayout(reflect.TypeFor[state](), reflect.TypeFor[lua.LState]()); err != nil {
		return err
	}
	reg, _ := reflect.TypeFor[lua.LState]().FieldByName("reg")
	currentFrame, _ := reflect.TypeFor[lua.LState]().FieldByName("currentFrame")
	for _, mirror := range []struct{ ours, theirs reflect.Type }{
		{reflect.TypeFor[registry](), reg.Type.Elem()},
		{reflect.TypeFor[callFrame](), currentFrame.Type.Elem()},
		{reflect.TypeFor[table](), reflect.TypeFor[lua.LTable]()},
	} {
		if err := compareLayout(mirror.ours, mirror.theirs); err != nil {
			return err
		}
	}
	if reflect.TypeFor[table]().Size() != reflect.TypeFor[lua.LTable]().Size() {
		return errors.New("lua.LTable has grown")
	}
	return nil
}

// compareLayout checks that theirs starts with the fields of ours. A field called "_" may have any name there.
func compareLayout(ours, theirs reflect.Type) error {
	if theirs.Kind() != reflect.Struct || theirs.NumField() < ours.NumField() {
		return fmt.Errorf("%s has changed", theirs)
	}
	for want := range ours.Fields() {
		got := theirs.Field(want.Index[0])
		renamed := want.Name != "_" && want.Name != got.Name
		if renamed || want.Offset != got.Offset || want.Type.Size() != got.Type.Size() {
			return fmt.Errorf("%s.%s has changed", theirs, got.Name)
		}
	}
	return nil
}
