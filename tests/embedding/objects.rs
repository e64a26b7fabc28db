//! Rust types as guest objects.

use std::sync::{Arc, Mutex};

use perigord::{AnyUserData, Engine, ErrorKind, Function, Table, Tracer, UserData, Value};

use crate::engines::{Drops, Witness, eval, failure, with_every_engine};

#[derive(Clone, Copy, Debug, PartialEq, UserData)]
#[userdata(name = "Vector")]
pub struct Point {
    pub x: f64,
    pub y: f64,
}

#[perigord::methods]
impl Point {
    fn new(x: f64, y: f64) -> Point {
        Point { x, y }
    }

    #[userdata(get)]
    fn length(&self) -> f64 {
        self.x.hypot(self.y)
    }

    #[userdata(set)]
    fn set_length(&mut self, length: f64) {
        self.scale(length / self.length());
    }

    fn scale(&mut self, factor: f64) {
        (self.x, self.y) = (self.x * factor, self.y * factor);
    }

    fn swap(&mut self, other: &mut Point) {
        std::mem::swap(self, other);
    }

    #[userdata(operator = Add)]
    fn plus(&self, other: &Self) -> Point {
        Point::new(self.x + other.x, self.y + other.y)
    }

    #[userdata(operator = Eq)]
    fn equals(&self, other: Point) -> bool {
        *self == other
    }

    #[userdata(operator = Index)]
    fn coordinate(&self, key: Value) -> Option<f64> {
        [self.x, self.y].into_iter().zip(1..).find(|(_, index)| key == Value::Integer(*index)).map(|(it, _)| it)
    }

    #[userdata(operator = Display)]
    fn show(&self) -> String {
        format!("({}, {})", self.x, self.y)
    }
}

#[derive(UserData)]
struct Button {
    #[userdata(get, name = "caption")]
    label: String,
    on_click: Option<Function>,
    #[userdata(skip)]
    _witness: Witness,
}

#[perigord::methods]
impl Button {
    fn title(&self) -> &str {
        &self.label
    }

    fn rename(&mut self, engine: &Engine, label: &str, check: Option<Function>) -> perigord::Result<usize> {
        engine.gc_collect()?;
        check.map_or(Ok(()), |check| check.call(()))?;
        self.label = label.to_owned();
        Ok(label.len())
    }

    fn number(&self) -> Result<i64, std::num::ParseIntError> {
        self.label.parse()
    }
}

fn button(drops: &Drops) -> Button {
    Button { label: "OK".to_owned(), on_click: None, _witness: drops.witness() }
}

#[test]
fn fields_methods_and_operators_work_hot_and_cold() {
    with_every_engine(|engine| {
        engine.globals().set("Vector", engine.create_proxy::<Point>().unwrap()).unwrap();
        let source = "local sum = Vector.new(0, 0)
            for i = 1, 200 do
                local step = Vector.new(3, 0)
                step.y = 4
                step.length = step.length * 2
                step:scale(0.5)
                sum = sum + step
                assert(step[i % 2 + 1] == 3 + i % 2 and step.z == nil and step[i % 2 == 0 and 'x' or 'y'] == 3 + i % 2)
            end
            return sum, tostring(sum), sum == Vector.new(600, 800), sum == io.stdout, getmetatable(sum)";
        assert_eq!(
            eval::<(Point, String, _, _, _)>(engine, source),
            (Point::new(600.0, 800.0), "(600, 800)".into(), true, false, false)
        );
    });
}

#[test]
fn one_site_serves_objects_of_several_types() {
    with_every_engine(|engine| {
        let source = "local all, seen = { ... }, {}
            for i = 1, 300 do local it = all[i < 200 and 1 or i % 3 + 1]; seen[#seen + 1] = it.x or it.caption end
            return table.concat(seen, ' ', 298)";
        let objects = (Point::new(1.5, 0.0), button(&Drops::default()), engine.create_table_from([("x", 7)]).unwrap());
        assert_eq!(engine.load(source).call::<String>(objects).unwrap(), "OK 7 1.5");
    });
}

#[test]
fn misuse_is_an_error_that_names_the_member() {
    let engine = Engine::new();
    engine.globals().set("p", Point::new(1.0, 2.0)).unwrap();
    engine.globals().set("b", button(&Drops::default())).unwrap();
    for (source, message) in [
        ("p.x = 'far'", "field 'x' of Vector: number expected, got string"),
        ("p.z = 1", "Vector has no field 'z'"),
        ("b.caption = ''", "field 'caption' of Button is read-only"),
        ("p.scale(2)", "bad argument #1 to 'scale' (Vector expected, got number)"),
        ("p:swap(b)", "bad argument #1 to 'swap' (Vector expected, got Button)"),
        ("p:swap(p)", "this Vector is already borrowed"),
        ("b:rename('x', function() return b:title() end)", "this Button is already borrowed mutably"),
        ("return p * 2", "attempt to perform arithmetic on a Vector value (global 'p')"),
    ] {
        assert_eq!(failure(&engine, source).message(), format!("script:1: {message}"));
    }
    assert!(failure(&engine, "b:number()").downcast_ref::<std::num::ParseIntError>().is_some());
    assert_eq!(eval::<(i64, i64, Value)>(&engine, "b:rename('12'), b:number(), b._witness"), (2, 12, Value::Nil));
}

#[test]
fn the_host_borrows_a_value_or_takes_it_back() {
    let engine = Engine::new();
    let object = engine.create_userdata(Point::new(1.0, 2.0)).unwrap();
    engine.globals().set("p", &object).unwrap();
    object.borrow_mut_scoped(|point: &mut Point| point.x = 5.0).unwrap();
    assert!(object.is::<Point>() && !object.is::<Button>() && !eval::<AnyUserData>(&engine, "io.stdout").is::<Point>());
    assert_eq!((eval(&engine, "p.x"), object.take().ok()), (5.0, Some(Point::new(5.0, 2.0))));
    assert!(failure(&engine, "return p.x").message().contains("this Vector is gone"));
}

#[test]
fn a_lent_value_is_the_hosts_again_after_its_scope() {
    with_every_engine(|engine| {
        let (mut moved, fixed) = (Point::new(1.0, 1.0), Point::new(0.5, 0.0));
        let source = "moved, fixed = ...; for i = 1, 200 do moved.x = (moved + fixed).x end; fixed.x = 0";
        let error = engine.scope(|scope| {
            engine
                .load(source)
                .call::<()>((scope.create_userdata_ref_mut(&mut moved)?, scope.create_userdata_ref(&fixed)?))
        });
        assert!(error.unwrap_err().message().ends_with("this Vector is lent for reading only"));
        assert_eq!(moved, Point::new(101.0, 1.0));
        assert!(failure(engine, "moved:scale(2)").message().contains("its scope has ended"));
    });
}

#[test]
fn a_borrow_of_a_lent_value_cannot_be_suspended() {
    let (engine, mut lent) = (Engine::new(), button(&Drops::default()));
    let source = "local b = ...; coroutine.wrap(function() b:rename('x', coroutine.yield) end)()";
    let error = engine.scope(|scope| engine.load(source).call::<()>(scope.create_userdata_ref_mut(&mut lent)?));
    assert!(error.unwrap_err().message().contains("attempt to yield across"));
}

#[test]
fn a_cycle_through_a_host_object_is_collected() {
    with_every_engine(|engine| {
        let drops = Drops::default();
        let link: Function = eval(engine, "function(b) b.on_click = function() return b.caption end; return b end");
        let kept: AnyUserData = link.call(button(&drops)).unwrap();
        (0..20).for_each(|_| link.call(button(&drops)).unwrap());
        engine.gc_collect().unwrap();
        assert_eq!(drops.count(), 20);
        assert_eq!(engine.load("return (...).on_click()").call::<String>(kept).unwrap(), "OK");
    });
}

#[test]
fn a_false_trace_or_a_meddling_destructor_gets_an_error() {
    struct Liar(Arc<Mutex<Table>>, Table, Arc<Mutex<Vec<ErrorKind>>>);
    impl UserData for Liar {
        fn trace(&self, tracer: &mut Tracer<'_>) {
            perigord::Trace::trace(&*self.0.lock().unwrap(), tracer);
            self.2.lock().unwrap().extend(self.1.set(1, 1).err().map(|error| error.kind()));
        }
    }
    impl Drop for Liar {
        fn drop(&mut self) {
            self.2.lock().unwrap().extend(self.1.clone().set(1, 1).err().map(|error| error.kind()));
            std::panic::resume_unwind(Box::new("in a destructor"));
        }
    }
    let (engine, refusals) = (Engine::new(), Arc::default());
    #[allow(clippy::arc_with_non_send_sync, reason = "it is `Send` with that feature")]
    let shared = Arc::new(Mutex::new(engine.create_table().unwrap()));
    engine.create_userdata(Liar(shared.clone(), engine.globals(), Arc::clone(&refusals))).unwrap();
    engine.gc_collect().unwrap();
    assert!(shared.lock().unwrap().len().unwrap_err().message().contains("was collected"));
    assert_eq!(*refusals.lock().unwrap(), [ErrorKind::Unavailable; 2]);
    assert_eq!(eval::<i64>(&engine, "1 + 1"), 2);
}

#[test]
fn a_function_is_found_on_instances_and_on_the_proxy() {
    struct Style(bool);

    impl UserData for Style {
        fn register(members: &mut perigord::Members<Self>) {
            members.add_field_getter("is_bold", |_, style| Ok(style.0));
            members.add_function("is_bold", |_, ()| Ok("the proxy's"));
            members.add_function("new", |_, ()| Ok(Style(false)));
            members.add_function("bold", |_, (object, is_bold): (perigord::AnyUserData, bool)| {
                object.borrow_mut_scoped(|style: &mut Style| style.0 = is_bold)?;
                Ok(object)
            });
        }
    }

    with_every_engine(|engine| {
        engine.globals().set("Style", engine.create_proxy::<Style>().unwrap()).unwrap();
        let source = "local style, count = Style.new(), 0
            for i = 1, 200 do if style.new():bold(i % 2 == 0).is_bold then count = count + 1 end end
            return count, Style.bold(style, true).is_bold, Style.is_bold()";
        assert_eq!(eval::<(i64, bool, String)>(engine, source), (100, true, "the proxy's".into()));
    });
}
