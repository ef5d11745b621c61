//! Which unit of which module a name comes from.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use crate::tla::outline::{Outline, Resolver, Unit, UnitKind};

#[derive(Clone)]
pub struct Place {
    pub module: Arc<Outline>,
    pub position: usize,
}

impl Place {
    pub fn unit(&self) -> &Unit {
        &self.module.units[self.position]
    }

    pub fn is_local(&self) -> bool {
        self.module.text[self.unit().range.clone()].starts_with("LOCAL")
    }
}

#[derive(Clone)]
pub struct Origin {
    pub place: Place,
    /// The instances with no name that bring it in, outermost first.
    pub through: Vec<Place>,
}

impl Origin {
    fn is_exported(&self) -> bool {
        !self.through.first().unwrap_or(&self.place).is_local()
    }
}

type Table = HashMap<String, Origin>;

pub struct Names<'a> {
    modules: Resolver<'a>,
    tables: RefCell<HashMap<String, Rc<Table>>>,
}

impl<'a> Names<'a> {
    pub fn new(modules: Resolver<'a>) -> Self {
        Self { modules, tables: RefCell::default() }
    }

    /// What `name` means inside `module`.
    pub fn find(&self, module: &str, name: &str) -> Option<Origin> {
        self.table(module).get(name).cloned()
    }

    /// Whether `module` can write the parts of `path` with `!` between them.
    pub fn has(&self, module: &str, path: &[&str]) -> bool {
        let (first, rest) = path.split_first().expect("a path has a name");
        let member = |instance: Origin, name: &&str| {
            self.find(instance.place.unit().imports.first()?, name).filter(Origin::is_exported)
        };
        self.find(module, first).is_some_and(|origin| rest.iter().try_fold(origin, member).is_some())
    }

    fn table(&self, module: &str) -> Rc<Table> {
        if let Some(known) = self.tables.borrow().get(module) {
            return known.clone();
        }
        // Modules that import each other would otherwise never end.
        self.tables.borrow_mut().insert(module.to_owned(), Rc::default());
        let table = Rc::new((self.modules)(module).map(|outline| self.gather(&outline)).unwrap_or_default());
        self.tables.borrow_mut().insert(module.to_owned(), table.clone());
        table
    }

    fn gather(&self, outline: &Arc<Outline>) -> Table {
        let mut table = Table::new();
        for (position, unit) in outline.units.iter().enumerate() {
            let place = Place { module: outline.clone(), position };
            for name in &unit.names {
                table.insert(name.clone(), Origin { place: place.clone(), through: Vec::new() });
            }
            let is_instance = unit.kind == UnitKind::Instance && unit.names.is_empty();
            for imported in unit.imports.iter().filter(|_| is_instance || unit.kind == UnitKind::Extends) {
                for (name, origin) in self.table(imported).iter().filter(|(_, origin)| origin.is_exported()) {
                    if is_instance && origin.place.unit().kind == UnitKind::Declaration {
                        continue;
                    }
                    let through = is_instance.then(|| place.clone()).into_iter().chain(origin.through.clone());
                    let origin = Origin { place: origin.place.clone(), through: through.collect() };
                    if !table.get(name).is_some_and(Origin::is_exported) {
                        table.insert(name.clone(), origin);
                    }
                }
            }
        }
        table
    }
}
